"""Fetch the text that a page's source provides as ALTO, hOCR, PAGE XML or annotations."""

import asyncio
import logging
from dataclasses import dataclass
from itertools import groupby

from manifests.iiif.parsing.source_text import AnnotationListReader, parse_embedded_text
from manifests.iiif.source import LOCAL_PREFIX, SourcePage, TextLink
from manifests.text.format_detection import read_text_file
from manifests.text.merging import has_low_coverage, merge_texts
from models.errors import LimitError, PermanentError
from models.http_validator import HttpValidator
from models.page import PageText
from store.files.local_images import LocalImageStore
from workers.http.client import FetchResult, HttpClient

_FORMAT_LABELS = {"alto": "ALTO", "hocr": "hOCR", "page": "PAGE", "annotations": "annotations"}
_MAX_TEXT_LINKS = 200


@dataclass(frozen=True)
class FetchedSourceText:
    text: PageText
    reader: str
    is_private: bool
    validators: tuple[HttpValidator, ...]
    is_partial: bool
    """It is annotations that cover little of the page, so the image must be recognized too."""


async def read_pdf_text(store: LocalImageStore, page: SourcePage) -> FetchedSourceText | None:
    """Return the text layer that was stored when the page's PDF was imported, if there is one."""
    for link in page.texts:
        if link.kind == "pdf" and link.url:
            text = await asyncio.to_thread(store.read_text, link.url.removeprefix(LOCAL_PREFIX))
            return FetchedSourceText(text, "The PDF's own text", True, (), is_partial=False)
    return None


async def fetch_source_text(
    client: HttpClient, page: SourcePage, allowed_hosts: frozenset[str]
) -> FetchedSourceText | None:
    """Merge the texts of the first kind in `page.texts` that has any. Raises transient errors."""
    if len(page.texts) > _MAX_TEXT_LINKS:
        raise LimitError(
            f"The canvas links {len(page.texts):,} texts; the limit is {_MAX_TEXT_LINKS}."
        )
    for kind, links in groupby(page.texts, key=lambda link: link.kind):
        texts, downloads = list[PageText](), list[FetchResult]()
        for link in links:
            try:
                text, responses = await _fetch_linked_text(client, page, link, allowed_hosts)
            except PermanentError as error:
                logging.getLogger(__name__).info("Skipping source text %s: %s", link.url, error)
                continue
            if text and text.lines:
                texts.append(text)
                downloads += responses
        if merged := await asyncio.to_thread(merge_texts, texts):
            return FetchedSourceText(
                merged,
                f"The library's own text ({_FORMAT_LABELS[kind]})",
                any(download.is_private for download in downloads),
                tuple(download.validator for download in downloads),
                is_partial=kind == "annotations" and has_low_coverage(merged),
            )
    return None


async def _fetch_linked_text(
    client: HttpClient, page: SourcePage, link: TextLink, allowed_hosts: frozenset[str]
) -> tuple[PageText | None, list[FetchResult]]:
    """Return the text, and the responses that it came from."""
    if link.kind == "pdf":
        return None, []
    if link.url is None:
        return await asyncio.to_thread(parse_embedded_text, page), []
    if link.kind != "annotations":
        file = await client.get_document(link.url, allowed_hosts)
        text = await asyncio.to_thread(read_text_file, file.data, page.get_published_size())
        return text, [file]
    annotations, downloads = AnnotationListReader(page), []
    url: str | None = link.url
    while url:
        download = await client.get_document(url, allowed_hosts)
        downloads.append(download)
        url = await asyncio.to_thread(annotations.add_document, download.data, download.url)
    return await asyncio.to_thread(annotations.build_text), downloads
