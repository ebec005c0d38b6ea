"""Read a volume's text from a ZIP archive of ALTO, hOCR or PAGE files, and match it to pages."""

import io
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from manifests.text.format_detection import read_layouts
from manifests.text.layout import MAX_TEXT_FILE_BYTES, PageLayout
from models.errors import BadInputError, LimitError
from models.text.pluralization import format_count

MAX_ARCHIVE_PAGES = 2000
MAX_ARCHIVE_TEXT_BYTES = 200_000_000

_TEXT_SUFFIXES = (".xml", ".alto", ".hocr", ".html", ".xhtml")
_METADATA_FILENAMES = ("mets.xml", "metadata.xml", "doc.xml")
_IMAGE_API_PARAMETERS = re.compile(r"/full/[^/]+/0/(default|native)\.\w+$")
_FILE_SUFFIXES = re.compile(r"(\.(jpe?g|jp2|png|tiff?|webp|xml|alto|page|hocr|x?html))+$")


class NamedLayout(NamedTuple):
    filename: str
    layout: PageLayout


def read_text_archive(data: bytes) -> list[NamedLayout]:
    """Return the pages of a ZIP archive, or of one text file, in natural file name order."""
    if not data.startswith(b"PK"):
        layouts = [NamedLayout("the file", layout) for layout in read_layouts(data)]
    else:
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                layouts = [
                    layout
                    for member in _list_text_members(archive)
                    for layout in _read_member(archive, member)
                ]
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise BadInputError(f"The ZIP archive cannot be read: {error}") from error
    _check_page_count(len(layouts))
    return layouts


def match_layouts_to_pages(
    layouts: Sequence[NamedLayout], page_names: Sequence[Collection[str]]
) -> list[int]:
    """Return each layout's page index, by its image or file name, or else by its order.

    `page_names` has the label and the image URLs of each page.
    """
    indexes_by_name = defaultdict(set)
    for index, names in enumerate(page_names):
        for name in names:
            for key in _list_name_keys(name):
                indexes_by_name[key].add(index)

    def find_page_index(filename: str, layout: PageLayout) -> int | None:
        names = [layout.image_url, layout.image_name, filename]
        if layout.image_url and PurePosixPath(layout.image_name).stem.isdigit():
            # An export numbers its files by position, which may be the label of another page.
            names = [layout.image_url]
        keys = (key for name in names for key in _list_name_keys(name))
        return next((min(found) for key in keys if len(found := indexes_by_name[key]) == 1), None)

    matches = [find_page_index(*layout) for layout in layouts]
    matched = [index for index in matches if index is not None]
    if len(set(matched)) == len(layouts):
        return matched
    is_order_consistent = all(index in (None, order) for order, index in enumerate(matches))
    if len(layouts) == len(page_names) and is_order_consistent:
        return list(range(len(layouts)))
    filename = next(
        layout.filename
        for layout, index in zip(layouts, matches, strict=True)
        if index is None or matched.count(index) > 1
    )
    raise BadInputError(
        f"No page of its own was found for {filename}. The upload has "
        f"{format_count(len(layouts), 'page')} and the volume has {len(page_names):,}. Name each "
        "file after its page's label or image, or upload one file for every page, in order."
    )


def _list_name_keys(name: str) -> list[str]:
    """Return `name` and its last path segment, without case, suffixes and Image API parameters."""
    name = _IMAGE_API_PARAMETERS.sub("", unquote(name).casefold().replace("\\", "/").strip())
    return [_FILE_SUFFIXES.sub("", key) for key in (name, name.rpartition("/")[2]) if key]


def _list_text_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = {
        path: member
        for member in archive.infolist()
        if (path := PurePosixPath(member.filename.lower().replace("\\", "/"))).suffix
        in _TEXT_SUFFIXES
        and not (path.name in _METADATA_FILENAMES or path.name.startswith("."))
    }
    # Transkribus can export each page twice, in the sibling directories `alto` and `page`.
    paths = [
        path
        for path in members
        if not (path.parent.name == "alto" and path.parent.parent / "page" / path.name in members)
    ]
    if not paths:
        raise BadInputError(f"The ZIP archive has no file ending in {', '.join(_TEXT_SUFFIXES)}.")
    _check_page_count(len(paths))
    if sum(members[path].file_size for path in paths) > MAX_ARCHIVE_TEXT_BYTES:
        raise LimitError(f"The text files exceed {MAX_ARCHIVE_TEXT_BYTES // 1_000_000} MB in all.")
    paths.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))
    return [members[path] for path in paths]


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> list[NamedLayout]:
    with archive.open(member) as file:
        data = file.read(MAX_TEXT_FILE_BYTES + 1)
    try:
        return [NamedLayout(member.filename, layout) for layout in read_layouts(data)]
    except BadInputError as error:
        raise type(error)(f"{member.filename}: {error}") from error


def _check_page_count(page_count: int) -> None:
    if page_count > MAX_ARCHIVE_PAGES:
        raise LimitError(
            f"An upload can have at most {MAX_ARCHIVE_PAGES:,} pages, but has {page_count:,}."
        )
