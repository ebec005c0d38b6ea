"""Corpus search, shared by the API, the command line and the web pages."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

from app.context import AppContext
from app.schemas import FacetValueResponse, SearchHitResponse, SearchResponse, TermResponse
from manifests.csv_writer import CsvCell, stream_csv
from manifests.iiif.url_builder import UrlBuilder
from models.errors import LimitError
from models.page import Box
from store.search.corpus_search import FACET_SIZE, CorpusSearch, CorpusSearchResult, SortOrder
from store.search.documents import VOLUME
from store.search.index import SearchView
from store.search.keyword_fields import KEYWORD_FIELDS
from store.search.query_nodes import TEXT
from store.search.query_parser import parse_query
from store.search.suggestions import complete_query, suggest_queries
from workers.http.urls import build_crop_url

type FacetFilters = Mapping[str, Sequence[str]]

MAX_EXPORTED_PAGES = 100_000
MAX_FACET_FILTER_VALUES = 20

_MAX_MATCHING_VOLUMES = 20
_CROP_WIDTH = 600
_THUMBNAIL_WIDTH = 200
_CSV_HEADER = (
    *("volume", "title", "shelfmark", "institution", "page", "label", "class", "hits"),
    *("snippet", "viewer", "canvas", "image", "approximate"),
)


def search_corpus(
    context: AppContext,
    text: str,
    include_private: bool,
    facet_filters: FacetFilters | None = None,
    offset: int = 0,
    limit: int = 20,
    sort: SortOrder = "relevance",
) -> SearchResponse:
    """Search for the query `text` among the pages that have every value in `facet_filters`."""
    query = parse_query(text)
    with context.search_index.open_view(include_private) as view:
        search = CorpusSearch(view, query, _validate_facet_filters(facet_filters))
        search.start_facet_counts()
        results = [
            _serialize_result(context.urls, view, search.load_result(*ranked))
            for ranked in search.rank_documents(offset, limit, sort)
        ]
        volume_ids = search.query.find_volume_ids()
        volumes = [view.volumes.by_id[key] for key in volume_ids[:_MAX_MATCHING_VOLUMES]]
        counts, total = search.get_facet_counts(), search.total
        facets: dict[str, list[FacetValueResponse]] = {
            facet: [{"value": value, "count": page_count} for value, page_count in values]
            for facet, values in counts.items()
            if facet != VOLUME
        }
        for field in KEYWORD_FIELDS:
            if field.format_label:
                for facet_value in facets[field.name]:
                    facet_value["label"] = field.format_label(facet_value["value"])
        facets[VOLUME] = [
            {"value": volume_id, "label": view.volumes.by_id[volume_id].label, "count": page_count}
            for volume_id, page_count in counts[VOLUME][:FACET_SIZE]
        ]
        return {
            "total": total,
            "total_approximate": search.count_approximate_pages(),
            "total_volumes": len(counts[VOLUME]),
            "offset": offset,
            "results": results,
            "facets": facets,
            "volumes": [
                {
                    "id": volume.id,
                    "label": volume.label,
                    "shelfmark": volume.shelfmark,
                    "institution": volume.institution,
                    "manifest": context.urls.build_manifest_url(volume.id),
                    "viewer": context.urls.build_viewer_url(volume.id),
                }
                for volume in volumes
            ],
            "total_catalog_matches": len(volume_ids),
            "suggestions": [] if total or volumes else suggest_queries(view, text, query),
        }


def export_search_csv(
    context: AppContext,
    text: str,
    include_private: bool,
    facet_filters: FacetFilters | None = None,
    sort: SortOrder = "relevance",
) -> Iterator[bytes]:
    """Stream every result as CSV. An invalid query raises here, before the first chunk."""
    query = parse_query(text)
    with context.search_index.open_view(include_private) as view:
        search = CorpusSearch(view, query, _validate_facet_filters(facet_filters))
        if (total := search.total) > MAX_EXPORTED_PAGES:
            raise LimitError(
                f"The query matches {total:,} pages, "
                f"but at most {MAX_EXPORTED_PAGES:,} can be exported."
            )
        ranked = search.rank_documents(0, total, sort)

    results = (_serialize_result(context.urls, view, search.load_result(*item)) for item in ranked)
    return stream_csv(_CSV_HEADER, (_build_csv_row(view, result) for result in results))


def list_completions(context: AppContext, prefix: str, include_private: bool) -> list[TermResponse]:
    with context.search_index.open_view(include_private) as view:
        return [
            {"value": completion.text, "count": completion.page_count}
            for completion in complete_query(view, prefix, [TEXT])
        ]


def _validate_facet_filters(facet_filters: FacetFilters | None) -> FacetFilters:
    facet_filters = facet_filters or {}
    if (value_count := sum(map(len, facet_filters.values()))) > MAX_FACET_FILTER_VALUES:
        raise LimitError(
            f"A search accepts at most {MAX_FACET_FILTER_VALUES} facet values, not {value_count}."
        )
    return facet_filters


def _serialize_result(
    urls: UrlBuilder, view: SearchView, result: CorpusSearchResult
) -> SearchHitResponse:
    page, record = result.page, view.catalog.get(result.page.volume)
    return {
        "volume": page.volume,
        "title": page.volume_label,
        "manifest": urls.build_manifest_url(page.volume),
        "page": page.number,
        "label": page.label,
        "canvas": urls.build_canvas_id(page.volume, page.number, page.canvas_id),
        "class": page.page_class,
        "years": record.years if record else None,
        "hits": result.hit_count,
        "approximate": result.is_approximate,
        "snippet": "".join([text for text, _ in result.snippet]),
        "snippet_html": "".join(
            [
                f"<mark>{escape(text)}</mark>" if hit else escape(text)
                for text, hit in result.snippet
            ]
        ),
        "boxes": [box.xywh for box in result.boxes],
        "image": _build_image_url(urls, result),
        "viewer": urls.build_viewer_url(page.volume, page=page.number, q=result.matched),
    }


def _build_image_url(urls: UrlBuilder, result: CorpusSearchResult) -> str | None:
    """Return the URL of a crop around the hit, or of a thumbnail if the hit has no boxes."""
    page, region, width = result.page, None, _THUMBNAIL_WIDTH
    if not result.source.images:
        return None
    if result.boxes:
        hit, line_height = Box.from_boxes(result.boxes), result.boxes[0].height
        x_margin, y_margin = (
            min(8 * line_height, page.size.width // 3),
            min(line_height * 3 // 2, page.size.height // 8),
        )
        region = Box.from_edges(
            hit.x - x_margin, hit.y - y_margin, hit.right + x_margin, hit.bottom + y_margin
        )
        region, width = region.clamp_to(page.size), _CROP_WIDTH
    if url := build_crop_url(result.source, page.size, region, width):
        return urls.resolve_local_url(url)
    xywh = region.xywh if region else "full"
    return f"{urls.build_page_url(page.volume, page.number)}/image?xywh={xywh}&width={width}"


def _build_csv_row(view: SearchView, result: SearchHitResponse) -> list[CsvCell]:
    volume = view.volumes.by_id[result["volume"]]
    values: dict[str, Any] = {
        **result,
        "approximate": "yes" if result["approximate"] else "no",
        "shelfmark": volume.shelfmark,
        "institution": volume.institution,
    }
    return [values[column] for column in _CSV_HEADER]
