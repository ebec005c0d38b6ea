"""The corpus search page."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response

from app.services.search import search_corpus
from app.web.pagination import Paginated
from app.web.rendering import RendererDep
from models.errors import BadInputError
from store.search.corpus_search import ALL_FACETS, SortOrder
from store.search.keyword_fields import KEYWORD_FIELDS

router = APIRouter()

_PAGE_SIZE = 20
_MAX_OFFSET = 10_000


@router.get("/search")
def show_search(
    renderer: RendererDep,
    q: str = "",
    offset: Annotated[int, Query(ge=0, le=_MAX_OFFSET)] = 0,
    sort: SortOrder = "relevance",
) -> Response:
    filters = {facet: renderer.request.query_params.getlist(facet) for facet in ALL_FACETS}
    render = partial(renderer.render_template, "search", keyword_fields=KEYWORD_FIELDS)
    if not q.strip():
        return render(q="", response=None, error=None)
    try:
        response = search_corpus(
            renderer.context, q, renderer.signed_in, filters, offset, _PAGE_SIZE, sort
        )
    except BadInputError as error:
        return render(q=q, response=None, error=str(error))
    results = Paginated(
        response["results"], min(response["total"], _MAX_OFFSET), offset, _PAGE_SIZE
    )
    return render(q=q, response=response, results=results, filters=filters, sort=sort, error=None)
