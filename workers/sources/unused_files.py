"""Find the files in a directory that look like pages but are not ingested."""

import mimetypes
import os
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from workers.sources.local_files import (
    has_image_or_pdf_suffix,
    has_pages,
    list_entries,
    normalize_name,
)

_UNSUPPORTED_SUFFIXES = (
    *(".heic", ".heif", ".jxl", ".jb2", ".djvu", ".djv", ".sid", ".psd", ".eps", ".ps", ".xps"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2", ".iiq", ".raw"),
    *(".zip", ".cbz", ".cbr", ".rar", ".7z", ".tar", ".epub"),
)
_MAX_NAMES = 200


def describe_unused_files(directory: Path) -> Iterator[str]:
    """Yield a message if `directory`, or a subdirectory without pages, has such files."""
    names = [
        normalize_name(str(file.relative_to(directory))) for file in _iter_unused_files(directory)
    ]
    if names:
        remainder = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
        yield (
            f"Not ingested from {normalize_name(str(directory))}, because the format or file "
            f"suffix is not supported, or access is denied: "
            f"{', '.join(names[:_MAX_NAMES])}{remainder}."
        )


def _iter_unused_files(directory: Path) -> Iterator[Path]:
    for entry in list_entries(directory):
        if not entry.is_dir():
            if not has_image_or_pdf_suffix(entry) and _resembles_page(entry):
                yield entry
        elif not os.access(entry, os.R_OK):
            yield entry
        elif not entry.is_symlink() and not has_pages(entry):
            yield from _iter_unused_files(entry)


def _resembles_page(file: Path) -> bool:
    media_type = mimetypes.guess_file_type(file)[0] or ""
    if media_type.startswith("image/") or file.suffix.lower() in _UNSUPPORTED_SUFFIXES:
        return file.suffix.lower() != ".ico"
    if not (file.is_file() and os.access(file, os.R_OK)):
        return False
    with file.open("rb") as stream:
        if stream.read(5) == b"%PDF-":
            return True
        try:
            Image.open(stream, formats=("JPEG", "PNG", "TIFF", "JPEG2000", "WEBP", "AVIF", "GIF"))
        except OSError, ValueError:
            return False
    return True
