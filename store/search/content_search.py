"""IIIF Content Search within one manifest or collection: individual hits in page order."""

from collections.abc import Sequence
from math import ceil

from tantivy import Order

from manifests.search_hits import ContentSearchResults
from store.search.documents import ORDER
from store.search.highlighting import MatchedPage
from store.search.index import SearchView
from store.search.match_spans import SpanFinder
from store.search.query_compiler import CompiledQuery
from store.search.query_nodes import CLASS, NAME_FIELDS, NOTE, TEXT
from store.search.query_parser import parse_viewer_query
from store.search.tantivy_queries import build_volumes_query

CANVASES_PER_PAGE = 20
MAX_COUNTED_CANVASES = 5000

_FIELDS_BY_MOTIVATION = {
    "painting": (TEXT,),
    "supplementing": (TEXT,),
    "tagging": NAME_FIELDS,
    "identifying": NAME_FIELDS,
    "classifying": (CLASS,),
    "non-painting": (*NAME_FIELDS, CLASS),
}


def get_motivation_fields(motivations: Sequence[str]) -> tuple[str, ...]:
    """Return the index fields to search for `motivations`.

    Entity fields are excluded by default, because a mention would duplicate the hit on its words.
    User annotations can have any motivation, so their field is always included.
    """
    if not motivations:
        return TEXT, NOTE
    fields = [
        field for motivation in motivations for field in _FIELDS_BY_MOTIVATION.get(motivation, ())
    ]
    return (*dict.fromkeys(fields), NOTE)


def search_content(
    view: SearchView, volume_ids: list[str], text: str, motivations: Sequence[str], page: int
) -> ContentSearchResults:
    fields = get_motivation_fields(motivations)
    annotation_motivations = () if "non-painting" in motivations else motivations
    offset = (page - 1) * CANVASES_PER_PAGE
    conditions = [build_volumes_query(volume_ids)]
    for query in parse_viewer_query(text, fields):
        compiled = CompiledQuery(view, query, conditions, annotation_motivations)
        page_query = compiled.page_query
        result = view.searcher.search(
            page_query, MAX_COUNTED_CANVASES, order_by_field=ORDER, order=Order.Asc
        )
        if canvas_count := result.count:  # type: ignore[attr-defined]  # Missing from the stubs.
            break
    else:
        return ContentSearchResults([], page, 1, 0, 0)
    total = start = None
    finder = SpanFinder(compiled)
    addresses = [address for _, address in result.hits]
    if canvas_count <= MAX_COUNTED_CANVASES:
        counts = [len(finder.find_spans(MatchedPage(view, address))) for address in addresses]
        total, start = sum(counts), sum(counts[:offset])
    page_addresses = addresses[offset : offset + CANVASES_PER_PAGE]
    if len(addresses) <= offset < canvas_count:
        offset_result = view.searcher.search(
            page_query, CANVASES_PER_PAGE, False, ORDER, offset, Order.Asc
        )
        page_addresses = [address for _, address in offset_result.hits]
    hits = [
        matched_page.build_hit(span)
        for matched_page in (MatchedPage(view, address) for address in page_addresses)
        for span in finder.find_spans(matched_page)
    ]
    return ContentSearchResults(hits, page, ceil(canvas_count / CANVASES_PER_PAGE), total, start)
