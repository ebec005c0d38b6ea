"""IIIF Content Search 1 and 2, with autocomplete, on manifests and collections."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from sqlalchemy.exc import OperationalError

from app.context import AppContext
from app.server.auth import AppContextDep, PrincipalDep
from app.server.responses import JsonResponse
from manifests.iiif.builders.content_search import (
    ContentSearchRequest,
    build_autocomplete_response,
    build_search_response,
)
from manifests.iiif.url_builder import SearchVersion, UrlBuilder
from models.errors import RubricatorError
from store.collections import get_collection, list_descendant_volume_ids
from store.search.content_search import get_motivation_fields, search_content
from store.search.index import SearchView
from store.search.suggestions import complete_query
from store.search.tantivy_queries import build_volumes_query
from store.volumes import get_volume

router = APIRouter(tags=["IIIF Content Search"])


class ApiVersion(IntEnum):
    ONE = 1
    TWO = 2


@dataclass(frozen=True, slots=True)
class _SearchScope:
    """The volume or collection that a service belongs to."""

    list_volume_ids: Callable[[SearchView], list[str]]
    build_search_url: Callable[[SearchVersion], str]
    build_autocomplete_url: Callable[[SearchVersion], str]
    across_volumes: bool


@dataclass(frozen=True, slots=True)
class _SearchParameters:
    request: Request
    context: AppContext
    include_private: bool
    version: SearchVersion
    q: str
    motivation: str

    @property
    def motivations(self) -> list[str]:
        return [name.removeprefix("oa:").removeprefix("sc:") for name in self.motivation.split()]

    def build_search_request(
        self, scope: _SearchScope, url: str, extra_parameter: str
    ) -> ContentSearchRequest:
        supported = {"q": self.q, "motivation": self.motivation}
        ignored = [
            name for name in self.request.query_params if name not in (*supported, extra_parameter)
        ]
        used = {name: value for name, value in supported.items() if value}
        return ContentSearchRequest(
            self.context.urls, self.version, url, used, ignored, scope.across_volumes
        )


async def _get_search_parameters(
    request: Request,
    context: AppContextDep,
    principal: PrincipalDep,
    version: ApiVersion,
    q: Annotated[str, Query(description="Plain words are a phrase.")] = "",
    motivation: Annotated[
        str, Query(description="`tagging` searches names, and `classifying` page classes.")
    ] = "",
) -> _SearchParameters:
    return _SearchParameters(
        request, context, principal.can_view_private, 1 if version == 1 else 2, q, motivation
    )


SearchParametersDep = Annotated[_SearchParameters, Depends(_get_search_parameters)]
ResultPage = Annotated[int, Query(ge=1, le=1_000_000)]
MinPageCount = Annotated[int, Query(alias="min")]


@router.get("/iiif/collection/{collection}/search/{version}")
def search_collection(
    collection: str, parameters: SearchParametersDep, page: ResultPage = 1
) -> Response:
    """Search every volume of a collection. Each hit references its manifest."""
    return _run_search(
        parameters, _create_collection_scope(parameters.context.urls, collection), page
    )


@router.get("/iiif/{volume}/search/{version}")
def search_volume(volume: str, parameters: SearchParametersDep, page: ResultPage = 1) -> Response:
    """Search a volume. Hits are in page order, with one box per line."""
    return _run_search(parameters, _create_volume_scope(parameters.context.urls, volume), page)


@router.get("/iiif/collection/{collection}/autocomplete/{version}")
def complete_in_collection(
    collection: str, parameters: SearchParametersDep, min_page_count: MinPageCount = 1
) -> Response:
    """List the words of a collection that begin with `q`."""
    return _run_autocomplete(
        parameters, _create_collection_scope(parameters.context.urls, collection), min_page_count
    )


@router.get("/iiif/{volume}/autocomplete/{version}")
def complete_in_volume(
    volume: str, parameters: SearchParametersDep, min_page_count: MinPageCount = 1
) -> Response:
    """List the words of a volume that begin with `q`."""
    return _run_autocomplete(
        parameters, _create_volume_scope(parameters.context.urls, volume), min_page_count
    )


def _run_search(parameters: _SearchParameters, scope: _SearchScope, page: int) -> Response:
    with parameters.context.search_index.open_view(parameters.include_private) as view:
        hits = search_content(
            view, scope.list_volume_ids(view), parameters.q, parameters.motivations, page
        )
    search_request = parameters.build_search_request(
        scope, scope.build_search_url(parameters.version), "page"
    )
    return JsonResponse(build_search_response(search_request, hits))


def _run_autocomplete(
    parameters: _SearchParameters, scope: _SearchScope, min_page_count: int
) -> Response:
    """Always return 200 with a term list: any other response crashes Mirador's window."""
    try:
        with parameters.context.search_index.open_view(parameters.include_private) as view:
            volumes_query = build_volumes_query(scope.list_volume_ids(view))
            terms = complete_query(
                view, parameters.q, get_motivation_fields(parameters.motivations), volumes_query
            )
    except RubricatorError, OperationalError:
        terms = []
    terms = [term for term in terms if (term.page_count or min_page_count) >= min_page_count]
    search_request = parameters.build_search_request(
        scope, scope.build_autocomplete_url(parameters.version), "min"
    )
    return JsonResponse(
        build_autocomplete_response(
            search_request, scope.build_search_url(parameters.version), terms
        )
    )


def _create_volume_scope(urls: UrlBuilder, volume_id: str) -> _SearchScope:
    def list_volume_ids(view: SearchView) -> list[str]:
        return [get_volume(view.connection, volume_id, view.include_private).id]

    search, autocomplete = (
        partial(urls.build_search_url, volume_id),
        partial(urls.build_autocomplete_url, volume_id),
    )
    return _SearchScope(list_volume_ids, search, autocomplete, across_volumes=False)


def _create_collection_scope(urls: UrlBuilder, collection_id: str) -> _SearchScope:
    def list_volume_ids(view: SearchView) -> list[str]:
        get_collection(view.connection, collection_id, view.include_private)
        return list_descendant_volume_ids(view.connection, collection_id, view.include_private)

    search = partial(urls.build_collection_search_url, collection_id)
    autocomplete = partial(urls.build_collection_autocomplete_url, collection_id)
    return _SearchScope(list_volume_ids, search, autocomplete, across_volumes=True)
