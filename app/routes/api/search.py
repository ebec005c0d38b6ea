"""Corpus search and autocompletion."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse

from app.schemas import AutocompleteResponse, SearchResponse
from app.server.auth import AppContextDep, PrincipalDep
from app.server.responses import JsonResponse, TypedRoute
from app.services.search import export_search_csv, list_completions, search_corpus
from manifests.csv_writer import CSV_MEDIA_TYPE
from store.search.corpus_search import ALL_FACETS, SortOrder

router = APIRouter(tags=["search"], route_class=TypedRoute)

_FACET_PARAMETERS = [
    {
        "name": facet,
        "in": "query",
        "description": "Match only pages that have all of these facet values.",
        "schema": {"type": "array", "items": {"type": "string"}},
    }
    for facet in ALL_FACETS
]


@router.get(
    "/api/search",
    openapi_extra={"parameters": _FACET_PARAMETERS},
    responses={200: {"content": {"text/csv": {}}}},
)
def search_pages(
    request: Request,
    context: AppContextDep,
    principal: PrincipalDep,
    q: Annotated[str, Query(examples=["person:Winston -(Germany OR France)"])] = "",
    offset: Annotated[int, Query(ge=0, le=10_000)] = 0,
    limit: Annotated[int, Query(ge=0, le=100)] = 20,
    sort: Annotated[SortOrder, Query(description="`-date` is newest first.")] = "relevance",
    format: Annotated[Literal["json", "csv"], Query(description="CSV has every result.")] = "json",
) -> JsonResponse[SearchResponse] | StreamingResponse:
    """Get ranked pages with snippets and facets, and the volumes whose metadata matches."""
    facet_filters = {facet: request.query_params.getlist(facet) for facet in ALL_FACETS}
    if format == "csv":
        return StreamingResponse(
            export_search_csv(context, q, principal.can_view_private, facet_filters, sort),
            media_type=CSV_MEDIA_TYPE,
            headers={"Content-Disposition": 'attachment; filename="search.csv"'},
        )
    return JsonResponse(
        search_corpus(context, q, principal.can_view_private, facet_filters, offset, limit, sort)
    )


@router.get("/api/search/autocomplete")
def autocomplete_query(
    context: AppContextDep, principal: PrincipalDep, q: str = ""
) -> JsonResponse[AutocompleteResponse]:
    """List the most frequent completions of the last word of `q`, with their page counts."""
    terms = list_completions(context, q, principal.can_view_private)
    return JsonResponse(AutocompleteResponse(terms))
