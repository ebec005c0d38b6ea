"""Read labelled images from class directories, or from a CSV file of paths or URLs."""

import asyncio
import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from manifests.iiif.source import ImageService, SourceImage, SourcePage
from manifests.table_reader import read_table
from models.errors import BadInputError, RubricatorError
from models.imaging.decoding import has_image_suffix
from workers.http.ssrf_guard import extract_hosts
from workers.images.fetcher import ImageFetcher
from workers.pipeline.classification_step import CLASSIFICATION_IMAGE_SIZE

# Accepted header names for each column, in order of preference.
_IMAGE_HEADERS = ("file", "image", "url", "path", "filename")
_LABEL_HEADERS = ("label", "class")
_VOLUME_HEADERS = ("group", "volume")
_CONTROL_CHARACTERS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f-\x9f]")
_MAX_CONCURRENT_DOWNLOADS = 8


@dataclass(frozen=True)
class LabelledImage:
    file: Path
    label: str
    volume: str
    """Pages of one volume are never split between training and testing."""
    url: str | None = None
    """The URL to download `file` from, or `None` for a local image."""

    @property
    def source_location(self) -> str:
        return self.url or str(self.file)


def read_labelled_images(sources: Sequence[Path], download_directory: Path) -> list[LabelledImage]:
    """Return the deduplicated images of `sources`; remote ones get a `download_directory` path."""
    pages: dict[Path, LabelledImage] = {}
    for source in sources:
        csv_path = source / "labels.csv" if source.is_dir() else source
        has_csv = csv_path.exists() or not source.is_dir()
        source_pages = list(
            _read_label_csv(csv_path, download_directory)
            if has_csv
            else _read_class_directories(source)
        )
        if not source_pages:
            raise BadInputError(
                f"{source} has no labelled images. Expected one subdirectory per class, or a CSV "
                "file with the columns file and label."
            )
        for page in source_pages:
            first = pages.setdefault(page.file.resolve(), page)
            if first.label != page.label:
                raise BadInputError(
                    f"{page.source_location} is labelled both {first.label} and {page.label}."
                )
    _check_label_case({page.label for page in pages.values()})
    return list(pages.values())


async def download_images(pages: Sequence[LabelledImage], fetcher: ImageFetcher) -> None:
    """Download the pages that have a `url`. The operator supplied the hosts, so all are allowed."""
    remote = {page.url: page for page in pages if page.url}
    allowed_hosts, pending = extract_hosts(list(remote)), iter(remote.items())

    async def download_pending() -> None:
        for url, page in pending:
            base = url.removesuffix("/info.json")
            image = SourceImage(url, ImageService(base) if base != url else None)
            source = SourcePage(url, url, None, None, (image,))
            try:
                fetched = await fetcher.fetch_page_image(
                    source, CLASSIFICATION_IMAGE_SIZE, url, allowed_hosts
                )
            except RubricatorError as error:
                raise BadInputError(f"{url}: {error}") from error
            page.file.write_bytes(fetched.data)

    await asyncio.gather(*(download_pending() for _ in range(_MAX_CONCURRENT_DOWNLOADS)))


def _read_class_directories(root: Path) -> Iterator[LabelledImage]:
    """Yield the images at `CLASS/IMAGE` or `CLASS/VOLUME/IMAGE` under `root`."""
    for class_directory in sorted(root.iterdir()):
        for file in sorted(class_directory.rglob("*")):
            parts = file.relative_to(root).parts
            hidden = any(part.startswith((".", "__MACOSX")) for part in parts)
            if has_image_suffix(file) and not hidden:
                volume = parts[1] if len(parts) > 2 else str(file)
                yield LabelledImage(file, _normalize_label(class_directory.name), volume)


def _read_label_csv(csv_path: Path, download_directory: Path) -> Iterator[LabelledImage]:
    for row_number, (location, label, volume) in _iter_label_rows(csv_path):
        if not location or not label:
            missing = "label" if location else "image"
            raise BadInputError(f"{csv_path}, row {row_number}: the {missing} is missing.")
        if location.lower().startswith(("http://", "https://")):
            file = download_directory / hashlib.sha256(location.encode()).hexdigest()
            yield LabelledImage(
                file, _normalize_label(label), _normalize_label(volume) or location, location
            )
            continue
        candidates = (csv_path.parent / path for path in _iter_path_variants(location))
        if (image_path := next(filter(Path.is_file, candidates), None)) is None:
            raise BadInputError(f"{csv_path}, row {row_number}: there is no file {location!r}.")
        yield LabelledImage(
            image_path, _normalize_label(label), _normalize_label(volume) or str(image_path)
        )


def _iter_path_variants(path: str) -> Iterator[str]:
    """Yield `path`, then its forms with POSIX separators, in NFC and in NFD (macOS)."""
    posix = PureWindowsPath(path).as_posix()
    yield from (path, posix)
    yield from (unicodedata.normalize(form, posix) for form in ("NFC", "NFD"))


def _iter_label_rows(csv_path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the row number and `[image, label, volume]` for each row after the header."""
    table = read_table(csv_path, lambda row: None not in _find_columns(row)[:2])
    if table is None:
        raise BadInputError(
            f"{csv_path} needs a header row with the columns file (or url) and label."
        )
    columns = _find_columns(table.header)
    for row_number, cells in table.rows:
        values = ["" if index is None or index >= len(cells) else cells[index] for index in columns]
        is_repeated_header = [cell.lower() for cell in cells] == table.header
        if any(values) and not is_repeated_header:
            yield row_number, values


def _find_columns(header: list[str]) -> list[int | None]:
    """Return the indexes of the image, label and volume columns."""
    return [
        next((header.index(name) for name in names if name in header), None)
        for names in (_IMAGE_HEADERS, _LABEL_HEADERS, _VOLUME_HEADERS)
    ]


def _normalize_label(name: str) -> str:
    """Normalize Unicode and whitespace, and strip control characters, since labels are printed."""
    return " ".join(_CONTROL_CHARACTERS.sub(" ", unicodedata.normalize("NFC", name)).split())


def _check_label_case(labels: set[str]) -> None:
    seen: dict[str, str] = {}
    for label in sorted(labels):
        if (first := seen.setdefault(label.casefold(), label)) != label:
            raise BadInputError(f"The labels {first!r} and {label!r} differ only in case.")
