"""Parse ingest sources: URLs, paths on the command line, and uploaded files."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from manifests.iiif.parsing.document import parse_document
from manifests.iiif.source import SourceCollection
from manifests.iiif.url_normalization import unwrap_viewer_url
from models.errors import BadInputError
from workers.http.rate_limiter import get_host
from workers.sources.harvested_document import HarvestedDocument
from workers.sources.local_files import has_image_or_pdf_suffix, parse_file_uri, read_local_source
from workers.sources.unused_files import describe_unused_files
from workers.sources.url_lists import parse_url_list

type ParsedSource = str | list[HarvestedDocument]
"""A URL to fetch, or a parsed local document followed by those of its descendants."""

type WarningCallback = Callable[[str], object]

_URL_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".xlsx")
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?[\s\[]*\{")


def validate_source_url(source: str) -> str:
    url = unwrap_viewer_url(source)
    scheme, separator, rest = url.partition("://")
    if scheme.lower() not in ("http", "https") or not get_host(url) or not url.isprintable():
        raise BadInputError(f"{source[:200]!r} is not an http or https URL.")
    if "@" in rest.partition("/")[0].partition("?")[0]:
        raise BadInputError(f"The URL for {get_host(url)} contains a password. Remove it.")
    return scheme.lower() + separator + rest.partition("#")[0]


def parse_source_argument(source: str, data_dir: Path, warn: WarningCallback) -> ParsedSource:
    """Parse a command-line source. `warn` is called for each file that is skipped."""
    if source.startswith("file://"):
        return _read_tree(parse_file_uri(source), data_dir, warn)
    if "://" in source or not source.strip():
        return validate_source_url(source)
    # Unlike `Path.expanduser`, it does not fail on a name such as "~draft.pdf".
    if not (path := Path(os.path.expanduser(source))).exists():  # noqa: PTH111
        raise BadInputError(f"{source} is neither a file, a directory nor an http or https URL.")
    if path.is_file() and path.suffix.lower() in _URL_LIST_SUFFIXES and not _is_json(path):
        raise BadInputError(f"{source} looks like a list of URLs: pass it with --list.")
    return _read_tree(path.resolve(), data_dir, warn)


def parse_upload(data: bytes, filename: str) -> list[ParsedSource]:
    """Parse an uploaded manifest, collection or URL list."""
    if has_image_or_pdf_suffix(Path(filename)):
        raise BadInputError(f"{filename}: images and PDFs require the `rubricator ingest` command.")
    if not filename.lower().endswith((".json", ".jsonld")) and not _JSON_START.match(data):
        return list(parse_url_list(data, filename))
    content = parse_document(data, filename)
    # The declared id makes a second upload an update. The prefix keeps the upload from
    # overwriting a volume that was fetched from that id.
    url = f"upload:{content.declared_id or hashlib.sha256(data).hexdigest()}"
    return [[HarvestedDocument(url, content, url, is_private=True)]]


def _is_json(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_JSON_START.match(file.read(1000)))


def _read_tree(path: Path, data_dir: Path, warn: WarningCallback) -> list[HarvestedDocument]:
    url = path.as_uri()
    content = read_local_source(path, data_dir)
    for message in describe_unused_files(path) if path.is_dir() else ():
        warn(message)
    descendants: list[HarvestedDocument] = []
    if isinstance(content, SourceCollection):
        members = list(content.members)
        for member in content.members:
            try:
                if member.url.startswith("file:"):
                    descendants += _read_tree(parse_file_uri(member.url), data_dir, warn)
            except BadInputError as error:
                warn(str(error))
                members.remove(member)
        if not members:
            raise BadInputError(f"Nothing in {path} can be ingested.")
        content = replace(content, members=tuple(members))
    elif path.is_dir():
        for problem in (*content.repairs, *(page.skip for page in content.pages if page.skip)):
            warn(problem)
    return [HarvestedDocument(url, content, url, is_private=True), *descendants]
