"""A mock Image API service for one image, which enforces its declared version and level."""

import io
import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

CONTEXTS = {
    1: "http://library.stanford.edu/iiif/image-api/1.1/context.json",
    2: "http://iiif.io/api/image/2/context.json",
    3: "http://iiif.io/api/image/3/context.json",
}
PROFILES = {
    1: "http://library.stanford.edu/iiif/image-api/1.1/compliance.html#level{}",
    2: "http://iiif.io/api/image/2/level{}.json",
    3: "level{}",
}
SCALE_FACTORS = (1, 2, 4, 8)


class RejectedRequestError(Exception):
    """The argument is the HTTP status of the response."""


class MockImage:
    """An image that caches its JPEG encodings, so that repeated requests are fast."""

    def __init__(self, source):
        self.source = source
        self.original = source.read_bytes() if isinstance(source, Path) else source
        self.size = self._open_image().size
        self._encoded = {}

    def _open_image(self):
        if isinstance(self.original, bytes):
            return Image.open(io.BytesIO(self.original))
        return self.original

    def encode_jpeg(self, box=None, size=None):
        full_region = (0, 0, *self.size)
        box, size = box or full_region, size or self.size
        if (box, size) not in self._encoded:
            image = self._open_image()
            is_jpeg_file = image is not self.original and image.format == "JPEG"
            if is_jpeg_file and (box, size) == (full_region, self.size):
                return self.original
            image = image if image.mode in ("L", "RGB") else image.convert("RGB")
            buffer = io.BytesIO()
            image.resize(size, Image.Resampling.BICUBIC, box, 2).save(buffer, "JPEG", quality=90)
            self._encoded[box, size] = buffer.getvalue()
        return self._encoded[box, size]


@dataclass
class MockImageService:
    id: str
    picture: MockImage
    api: int = 3
    level: int = 2
    tile: int | None = 512
    sizes: bool = True
    max_width: int | None = None  # Declared in info.json; larger requests get 403.
    shrink_to: int | None = None  # Undeclared; wider requests are downscaled to this width.
    info_extras: dict = field(default_factory=dict)

    def build_reference(self):
        profile = PROFILES[self.api].format(self.level)
        if self.api == 3:
            return {"id": self.id, "type": "ImageService3", "profile": profile}
        return {"@context": CONTEXTS[self.api], "@id": self.id, "profile": profile}

    def get_full_url(self):
        size, quality = "max" if self.api == 3 else "full", self._get_quality()
        return f"{self.id}/full/{size}/0/{quality}.jpg"

    def build_info(self):
        width, height = self.picture.size
        info = {"@context": CONTEXTS[self.api], **self.build_reference()}
        info |= {"protocol": "http://iiif.io/api/image", "width": width, "height": height}
        if self.tile and self.api == 1:
            info |= {"tile_width": self.tile, "tile_height": self.tile}
            info["scale_factors"] = SCALE_FACTORS
        elif self.tile:
            info["tiles"] = [{"width": self.tile, "scaleFactors": SCALE_FACTORS}]
        if self.api > 1 and self._list_sizes():
            info["sizes"] = [{"width": w, "height": h} for w, h in self._list_sizes()]
        if self.max_width and self.api == 2:
            info["profile"] = [info["profile"], {"maxWidth": self.max_width}]
        elif self.max_width and self.api == 3:
            info["maxWidth"] = self.max_width
        return info | self.info_extras

    def render_image(self, region, size, rotation, name):
        if rotation != "0" or name != f"{self._get_quality()}.jpg":
            raise RejectedRequestError(400)
        if self.level == 0 and (region, size) not in self._list_static_files():
            raise RejectedRequestError(404)
        box = self._parse_region(region)
        width, height = self._parse_size(size, box[2] - box[0], box[3] - box[1])
        if self.max_width and max(width, height) > self.max_width:
            raise RejectedRequestError(403)
        if self.shrink_to and width > self.shrink_to:
            width, height = self.shrink_to, round(height * self.shrink_to / width)
        return self.picture.encode_jpeg(box, (max(width, 1), max(height, 1)))

    def _get_quality(self):
        return "native" if self.api == 1 else "default"

    def _list_sizes(self):
        width, height = self.picture.size
        sizes = [(math.ceil(width / f), math.ceil(height / f)) for f in (8, 4, 2)]
        return [s for s in sizes if self.sizes and max(s) <= (self.max_width or math.inf)]

    def _list_static_files(self):
        def format_size(w, h):
            return f"{w},{h}" if self.api == 3 else f"{w},"

        width, height = self.picture.size
        files = {("full", format_size(*size)) for size in self._list_sizes()}
        files.add(("full", "max" if self.api == 3 else "full"))
        for factor in SCALE_FACTORS if self.tile else ():
            step = self.tile * factor
            for x in range(0, width, step):
                for y in range(0, height, step):
                    w, h = min(step, width - x), min(step, height - y)
                    region = "full" if (w, h) == (width, height) else f"{x},{y},{w},{h}"
                    files.add((region, format_size(math.ceil(w / factor), math.ceil(h / factor))))
        return files

    def _parse_region(self, region):
        width, height = self.picture.size
        if region == "full":
            return 0, 0, width, height
        if not re.fullmatch(r"\d+,\d+,[1-9]\d*,[1-9]\d*", region):
            raise RejectedRequestError(400)
        x, y, w, h = map(int, region.split(","))
        if x >= width or y >= height:
            raise RejectedRequestError(400)
        return x, y, min(x + w, width), min(y + h, height)

    def _parse_size(self, size, width, height):
        if size == "full" and self.api < 3:
            return width, height
        if size == "max" and self.api > 1:
            side = min(self.max_width or math.inf, max(width, height))
            size = f"!{side},{side}"
        if not (match := re.fullmatch(r"(!?)(\d*),(\d*)", size)) or size == ",":
            raise RejectedRequestError(400)
        w, h = int(match[2] or 0), int(match[3] or 0)
        if match[1]:
            scale = min(w / width, h / height)
            w, h = round(width * scale), round(height * scale)
        w, h = w or round(width * h / height), h or round(height * w / width)
        if w > width or h > height:
            raise RejectedRequestError(400)
        return w, h
