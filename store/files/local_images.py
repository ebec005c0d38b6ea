"""Content-addressed storage, in the data directory, of images ingested from local files."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

import msgspec
from PIL import Image

from models.atomic_write import write_bytes_atomic
from models.errors import NotFoundError
from models.imaging.transforms import encode_jpeg, get_longest_side, resample_region, shrink_to_fit
from models.page import Box, PageText, Size

PREVIEW_SIDE = 1024
"""The longer side, in pixels, of the preview used for thumbnails and classification."""


def compute_content_id(*parts: bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:32]


def compute_file_id(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


class ImportedPage(msgspec.Struct, frozen=True):
    image_id: str
    label: str = ""
    """The label that the file gives the page, if any."""
    has_text: bool = False
    """The file's text layer is stored with the image."""


class LocalImageStore:
    """An image is three files: `ID.image`, `ID.preview` and, written last, `ID.size`.

    `ID.text` is its PDF text layer, and `FILE_ID.import` lists the pages of an imported file.
    """

    def __init__(self, data_dir: Path) -> None:
        self._directory = data_dir / "images"

    def __contains__(self, image_id: str) -> bool:
        return self._get_path(image_id, "size").exists()

    def add_image(self, image_id: str, data: bytes, image: Image.Image, size: Size) -> str:
        """Store the file `data`, of `size` pixels. `image` may be downscaled to preview size."""
        if image_id not in self:
            self._write_file(image_id, "image", data)
            if get_longest_side(size) > PREVIEW_SIDE:
                region = Box(0, 0, size.width, size.height)
                preview = resample_region(image, size, region, shrink_to_fit(size, PREVIEW_SIDE))
                self._write_file(image_id, "preview", encode_jpeg(preview, 90))
            self._write_file(image_id, "size", msgspec.json.encode(size))
        return image_id

    def remove_image(self, image_id: str) -> None:
        for extension in ("size", "preview", "image", "text"):
            self._get_path(image_id, extension).unlink(missing_ok=True)

    def get_size(self, image_id: str) -> Size:
        return msgspec.json.decode(self._read_file(image_id, "size"), type=Size)

    def read_image(self, image_id: str, max_size: float) -> bytes:
        """Return the preview if it satisfies `max_size`, and otherwise the original file."""
        if max_size <= PREVIEW_SIDE:
            with suppress(NotFoundError):
                return self._read_file(image_id, "preview")
        return self._read_file(image_id, "image")

    def add_text(self, image_id: str, text: PageText) -> None:
        self._write_file(image_id, "text", msgspec.msgpack.encode(text))

    def read_text(self, image_id: str) -> PageText:
        return msgspec.msgpack.decode(self._read_file(image_id, "text"), type=PageText)

    def get_file_pages(self, file_id: str) -> list[ImportedPage] | None:
        """Return the pages extracted from `file_id`, or `None` if any is missing."""
        with suppress(NotFoundError):
            pages = msgspec.json.decode(self._read_file(file_id, "import"), type=list[ImportedPage])
            if all(page.image_id in self for page in pages):
                return pages
        return None

    def record_file_pages(self, file_id: str, pages: list[ImportedPage]) -> None:
        self._write_file(file_id, "import", msgspec.json.encode(pages))

    def _write_file(self, image_id: str, extension: str, data: bytes) -> None:
        write_bytes_atomic(self._get_path(image_id, extension), data, durable=True)

    def _read_file(self, image_id: str, extension: str) -> bytes:
        try:
            return self._get_path(image_id, extension).read_bytes()
        except FileNotFoundError:
            raise NotFoundError(f"Local image {image_id} was not found.") from None

    def _get_path(self, image_id: str, extension: str) -> Path:
        if not re.fullmatch("[0-9a-f]{32}", image_id):
            raise NotFoundError(f"Local image {image_id[:80]!r} was not found.")
        return self._directory / image_id[:2] / f"{image_id}.{extension}"
