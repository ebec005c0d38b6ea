"""How often page fingerprints match an altered copy of a page, and how often another page.

    python -m benchmarks.identity [DIRECTORY]

All images under DIRECTORY form one volume. Each alteration is applied to every page, a fifth of
the pages are then removed from each side, and the rest are matched by their images alone.
"""

import sys
from collections import defaultdict
from pathlib import Path

from PIL import Image, ImageEnhance

from models.identity.image_comparison import match_rescanned_images, match_same_images
from models.imaging.decoding import has_image_suffix, open_image
from models.imaging.fingerprint import compute_fingerprint
from models.imaging.transforms import encode_jpeg
from tests.support.shared import DATA_DIRECTORY


def crop_left_and_top(image: Image.Image, fraction: float) -> Image.Image:
    return image.crop((round(image.width * fraction), round(image.height * fraction), *image.size))


def shrink_image(image: Image.Image, side: int) -> Image.Image:
    scale = side / max(image.size)
    return image.resize((round(image.width * scale), round(image.height * scale)))


ALTERATIONS = {
    "Saved again, JPEG quality 50": lambda image: encode_jpeg(image, 50),
    "Scaled to 400 pixels": lambda image: encode_jpeg(shrink_image(image, 400), 80),
    "20% darker": lambda image: encode_jpeg(ImageEnhance.Brightness(image).enhance(0.8)),
    "Rotated by 0.5 degrees": lambda image: encode_jpeg(
        image.rotate(0.5, Image.Resampling.BILINEAR, fillcolor=image.getpixel((0, 0)))
    ),
    "Cropped by 0.5%": lambda image: encode_jpeg(crop_left_and_top(image, 0.005)),
    "Cropped by 3%": lambda image: encode_jpeg(crop_left_and_top(image, 0.03)),
}


def main(directory: Path) -> None:
    originals, altered = [], defaultdict(list)
    for path in sorted(filter(has_image_suffix, directory.rglob("*"))):
        image = open_image(path.read_bytes())
        image.thumbnail((1200, 1200))
        originals.append(compute_fingerprint(encode_jpeg(image)))
        for name, alter in ALTERATIONS.items():
            altered[name].append(compute_fingerprint(alter(image)))
    old_indexes = [index for index in range(len(originals)) if index % 5 != 0]
    new_indexes = [index for index in range(len(originals)) if index % 5 != 1]
    print(f"{len({*old_indexes} & {*new_indexes})} pages are on both sides.")
    print("| Alteration | Same image | Same or rescanned | Wrong page |\n|---|---|---|---|")
    for name, fingerprints in altered.items():
        sides = [originals[i] for i in old_indexes], [fingerprints[i] for i in new_indexes]
        same = set(match_same_images(*sides))
        pairs = same | set(match_rescanned_images(*sides))
        wrong_count = sum(old_indexes[old] != new_indexes[new] for old, new in pairs)
        print(f"| {name} | {len(same)} | {len(pairs)} | {wrong_count} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else DATA_DIRECTORY / "ocr")
