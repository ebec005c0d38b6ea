"""Local ingest sources: directories of scans, images, TIFFs, PDFs and saved manifests."""

import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from pathlib import Path
from urllib.parse import unquote_to_bytes

from msgspec.structs import replace
from PIL import Image

from manifests.iiif.parsing.document import MAX_CANVASES, parse_document
from manifests.iiif.source import (
    LOCAL_PREFIX,
    CollectionMember,
    SourceCollection,
    SourcePage,
    SourceVolume,
    TextLink,
    build_local_page,
)
from models.errors import BadInputError, LimitError
from models.imaging.decoding import TruncatedImageError, has_image_suffix, iter_image_pages
from models.imaging.pixel_aspect import has_square_pixels, resample_to_square_pixels
from models.imaging.transforms import decode_reduced
from models.page import Size
from store.files.local_images import (
    PREVIEW_SIDE,
    ImportedPage,
    LocalImageStore,
    compute_content_id,
    compute_file_id,
)
from workers.http.client import MAX_DOCUMENT_BYTES

MAX_IMAGE_FILE_BYTES = 2**30
_MAX_CONCURRENT_DECODES = 2  # Each thread holds a whole decoded scan.
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_local_source(path: Path, data_dir: Path) -> SourceVolume | SourceCollection:
    """Read `path`, copying its images to `data_dir`. A collection's members are `file:` URIs."""
    store = LocalImageStore(data_dir)
    try:
        path = path.absolute()
        if path.is_dir():
            return _read_directory(path, store)
        if _is_image(path) or _is_pdf(path):
            return _build_volume(normalize_name(path.stem), _import_file(store, path))
        _check_size(path, MAX_DOCUMENT_BYTES)
        return parse_document(path.read_bytes(), normalize_name(path.name))
    except OSError as error:
        raise BadInputError(
            f"Cannot ingest {normalize_name(str(path))}: {error.strerror}."
        ) from error


def parse_file_uri(uri: str) -> Path:
    """Return the path of `uri`: the inverse of `Path.as_uri`."""
    return Path(os.fsdecode(unquote_to_bytes(uri.removeprefix("file://"))))


def has_image_or_pdf_suffix(file: Path) -> bool:
    return has_image_suffix(file) or file.suffix.lower() == ".pdf"


def get_natural_sort_key(path: Path) -> list[str | int]:
    """Return a case-insensitive key that sorts "2" before "10", as file managers do."""
    parts = re.split("([0-9]+)", normalize_name(path.stem).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _read_directory(directory: Path, store: LocalImageStore) -> SourceVolume | SourceCollection:
    """Return a volume if `directory` directly contains images, and otherwise a collection."""
    label, entries = normalize_name(directory.resolve().name), list_entries(directory)
    files = [entry for entry in entries if _is_image(entry)]
    nested_sources = [entry for entry in entries if not _is_image(entry) and has_pages(entry)]
    if len(files) > MAX_CANVASES:
        raise LimitError(f"{label} has {len(files):,} images; the limit is {MAX_CANVASES:,}.")
    if files:
        with ThreadPoolExecutor(_MAX_CONCURRENT_DECODES) as executor:
            pages_by_file = executor.map(partial(_import_file_or_skip, store), files)
            volume = _build_volume(label, [page for pages in pages_by_file for page in pages])
        names = ", ".join(normalize_name(entry.name) for entry in nested_sources)
        return replace(
            volume, repairs=(f"Not part of this volume: {names}.",) * bool(nested_sources)
        )
    if not nested_sources:
        suffixes = sorted({normalize_name(entry.suffix.lower()) for entry in entries} - {""})
        raise BadInputError(
            f"The directory {normalize_name(str(directory))} contains no images or PDFs."
            + f" These file types are not supported: {', '.join(suffixes[:10])}." * bool(suffixes)
        )
    members = [
        CollectionMember(
            entry.as_uri(),
            "collection" if _is_collection_directory(entry) else "manifest",
            normalize_name(entry.name),
        )
        for entry in nested_sources
    ]
    return SourceCollection(label, tuple(members), description={"label": {"none": [label]}})


def list_entries(directory: Path) -> list[Path]:
    """List `directory` in natural order, without hidden files such as macOS resource forks."""
    entries = [
        entry for entry in directory.iterdir() if not entry.name.startswith((".", "__MACOSX"))
    ]
    return sorted(sorted(entries), key=get_natural_sort_key)


def _is_image(entry: Path) -> bool:
    return has_image_suffix(entry) and not entry.is_dir()


def _is_collection_directory(entry: Path) -> bool:
    return entry.is_dir() and not any(map(_is_image, list_entries(entry)))


def has_pages(entry: Path) -> bool:
    if not entry.is_dir():
        return has_image_or_pdf_suffix(entry)
    is_symlink_cycle = entry.resolve() in {parent.resolve() for parent in entry.parents}
    return (
        not is_symlink_cycle
        and os.access(entry, os.R_OK)
        and any(map(has_pages, list_entries(entry)))
    )


def _build_volume(label: str, pages: list[SourcePage]) -> SourceVolume:
    if not any(page.images for page in pages):
        raise BadInputError(f"{label} has no readable page. {pages[0].skip}")
    key_counts: Counter[str] = Counter()
    for index, page in enumerate(pages):  # Blank pages are often identical, so keys can collide.
        key_counts[page.key] += 1
        if key_counts[page.key] > 1:
            pages[index] = replace(page, key=f"{page.key}-{key_counts[page.key]}")
    return SourceVolume(label, tuple(pages), description={"label": {"none": [label]}})


def _import_file_or_skip(store: LocalImageStore, file: Path) -> list[SourcePage]:
    """Import `file`. If it is unreadable, return one skipped page that records the error."""
    name = normalize_name(file.name)
    try:
        if not (file.is_file() and os.access(file, os.R_OK)):
            raise BadInputError(f"{name} cannot be opened.")
        pages = _import_file(store, file)
    except BadInputError as error:
        return [SourcePage(name, normalize_name(file.stem), skip=str(error))]
    if len(pages) == 1:
        return pages
    return [replace(page, label=f"{normalize_name(file.stem)}, {page.label}") for page in pages]


def _import_file(store: LocalImageStore, file: Path) -> list[SourcePage]:
    file_id = compute_file_id(file)
    if (pages := store.get_file_pages(file_id)) is None:
        try:
            pages = (
                list(_store_pdf_pages(store, file))
                if _is_pdf(file)
                else [ImportedPage(image_id) for image_id in _store_images(store, file)]
            )
        except (BadInputError, TruncatedImageError) as error:
            error_type = LimitError if isinstance(error, LimitError) else BadInputError
            raise error_type(f"{normalize_name(file.name)}: {error}") from error
        store.record_file_pages(file_id, pages)
    default_labels = (
        [normalize_name(file.stem)] if len(pages) == 1 else map(str, range(1, len(pages) + 1))
    )
    return [
        replace(
            build_local_page(page.image_id, page.label or label, store.get_size(page.image_id)),
            texts=(TextLink("pdf", LOCAL_PREFIX + page.image_id),) if page.has_text else (),
        )
        for page, label in zip(pages, default_labels, strict=True)
    ]


def _store_pdf_pages(store: LocalImageStore, file: Path) -> Iterator[ImportedPage]:
    from workers.sources.pdf_rasterizer import rasterize_pdf  # Slow to import.

    for page in rasterize_pdf(file):
        image_id = _store_page(store, page.image, "JPEG")
        if page.text:
            store.add_text(image_id, page.text)
        yield ImportedPage(image_id, page.label, has_text=page.text is not None)


def _store_images(store: LocalImageStore, file: Path) -> Iterator[str]:
    """Store a one-page file unchanged, unless its pixels must be resampled to be square."""
    _check_size(file, MAX_IMAGE_FILE_BYTES)
    data = file.read_bytes()
    if not data.startswith(_TIFF_SIGNATURES):
        preview, size = decode_reduced(data, Size(PREVIEW_SIDE, PREVIEW_SIDE))
        if has_square_pixels(preview):
            yield store.add_image(compute_content_id(data), data, preview, size)
            return
    pages = iter_image_pages(data)
    first_pages = list(islice(pages, 2))
    if len(first_pages) == 1 and has_square_pixels(first_pages[0]):
        yield store.add_image(
            compute_content_id(data), data, first_pages[0], Size(*first_pages[0].size)
        )
    else:
        for page in map(resample_to_square_pixels, chain(first_pages, pages)):
            yield _store_page(store, page, "PNG" if page.mode == "L" else "JPEG")


def _store_page(store: LocalImageStore, page: Image.Image, format: str) -> str:
    """Store `page` by its pixel hash, so its corrections survive when the file gains pages."""
    image_id = compute_content_id(f"{page.mode} {page.size}".encode(), page.tobytes())
    if image_id in store:
        return image_id
    file = io.BytesIO()
    page.save(file, format, quality=92, compress_level=1)
    return store.add_image(image_id, file.getvalue(), page, Size(*page.size))


def _is_pdf(file: Path) -> bool:
    with file.open("rb") as opened:
        return file.suffix.lower() == ".pdf" or opened.read(5) == b"%PDF-"


def _check_size(file: Path, limit: int) -> None:
    if file.stat().st_size > limit:
        raise LimitError(
            f"{normalize_name(file.name)} is larger than the limit of {limit // 2**20} MB."
        )


def normalize_name(name: str) -> str:
    """Convert to valid NFC: macOS file names are NFD, and old disks have non-UTF-8 names."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())
