"""Upload of ALTO, hOCR or PAGE files as the text of a page or a volume. All functions block."""

from collections.abc import Sequence

from app.context import AppContext
from app.services.editing import get_visible_page
from manifests.iiif.source import SourcePage
from manifests.text.format_detection import read_layout
from manifests.text.text_archive import NamedLayout, match_layouts_to_pages, read_text_archive
from models.errors import BadInputError
from models.page import PageContent
from store.corrections.operations import get_content_or_blank
from store.pages import Page, list_page_sources
from store.volumes import get_volume

_MAX_ASPECT_RATIO_ERROR = 0.1

type PreparedUploads = list[tuple[Page, PageContent]]


def prepare_page_upload(
    context: AppContext, volume_id: str, page_number: int, data: bytes
) -> PreparedUploads:
    with context.database.read() as connection:
        page = get_visible_page(connection, volume_id, page_number, include_private=True)
    return _prepare_uploads(
        context, [(page, NamedLayout("The file", read_layout(data, page.size)))]
    )


def prepare_volume_upload(context: AppContext, volume_id: str, data: bytes) -> PreparedUploads:
    with context.database.read() as connection:
        volume = get_volume(connection, volume_id, include_private=True)
        pages = list_page_sources(connection, volume.id)
    layouts = read_text_archive(data)
    page_names = [_list_page_names(context, page, source) for page, source in pages]
    indexes = match_layouts_to_pages(layouts, page_names)
    return _prepare_uploads(
        context, [(pages[index][0], layout) for index, layout in zip(indexes, layouts, strict=True)]
    )


def _list_page_names(context: AppContext, page: Page, source: SourcePage) -> list[str]:
    urls = [image.url for image in source.images]
    urls += [image.service.id for image in source.images if image.service]
    return [page.label, *map(context.urls.resolve_local_url, urls)]


def _prepare_uploads(
    context: AppContext, layouts: Sequence[tuple[Page, NamedLayout]]
) -> PreparedUploads:
    """Validate and tag the texts. A file without text leaves its page unchanged."""
    texts = []
    for page, (filename, layout) in layouts:
        if not (text := layout.page_text).lines:
            continue
        ratio = (text.size.width / text.size.height) / (page.width / page.height)
        if abs(ratio - 1) > _MAX_ASPECT_RATIO_ERROR:
            raise BadInputError(
                f"{filename} describes an image of {text.size.width} × {text.size.height}, but "
                f"page {page.label} measures {page.width} × {page.height}. Export the text of the "
                "same image, uncropped and unrotated."
            )
        texts.append((page, text.map_to_canvas(page.size)))
    if not texts:
        raise BadInputError("The upload has no transcribed lines.")
    uploads = []
    for page, text in texts:
        with context.database.read() as connection:
            current = get_content_or_blank(connection, page)
        uploads.append((page, context.inference.tag_uploaded_text(text, current.tagger)))
    return uploads
