"""The collection list and the collection page."""

from collections import defaultdict
from typing import NamedTuple

from fastapi import APIRouter, Response
from sqlalchemy import Connection

from app.web.pagination import Paginated
from app.web.rendering import FilterQuery, OffsetQuery, PageRenderer, RendererDep
from models.text.normalization import normalize_text
from store.collection_paths import list_local_collection_paths
from store.collections import (
    Collection,
    count_volumes_by_collection,
    get_collection,
    get_parent_collection_ids,
    list_collection_edges,
    list_collections,
    list_members,
)
from store.pages import get_first_page_numbers
from store.volumes import list_volumes

router = APIRouter()

_PAGE_SIZE = 36
_MAX_CANDIDATES = 8


class CollectionMembership(NamedTuple):
    """The parent collections of a member, and the local collections it can be added to."""

    parents: list[Collection]
    candidates: dict[str, str]
    """Paths by id."""


class _CollectionTree:
    """The collections visible to a principal, with their children and volume counts."""

    def __init__(self, connection: Connection, include_private: bool) -> None:
        self.by_id = {
            collection.id: collection
            for collection in list_collections(connection, include_private)
        }
        self.volume_counts = count_volumes_by_collection(connection, include_private)
        self.children: defaultdict[str, list[Collection]] = defaultdict(list)
        for parent_id, child_id in list_collection_edges(connection):
            if parent_id in self.by_id and child_id in self.by_id:
                self.children[parent_id].append(self.by_id[child_id])

    def list_roots(self) -> list[Collection]:
        child_ids = {
            collection.id for children in self.children.values() for collection in children
        }
        return [collection for collection in self.by_id.values() if collection.id not in child_ids]

    def find_by_label(self, query: str) -> list[Collection]:
        terms = normalize_text(query).split()
        return [
            collection
            for collection in self.by_id.values()
            if all(term in normalize_text(collection.label) for term in terms)
        ]


@router.get("/collections")
def show_collections(
    renderer: RendererDep, q: FilterQuery = "", offset: OffsetQuery = 0
) -> Response:
    with renderer.context.database.read() as connection:
        tree = _CollectionTree(connection, renderer.signed_in)
    paginated = Paginated.from_sequence(
        tree.find_by_label(q) if q else tree.list_roots(), offset, _PAGE_SIZE
    )
    return renderer.render_template("collections", q=q, tree=tree, collections=paginated)


@router.get("/collections/{collection_id}")
def show_collection(
    renderer: RendererDep,
    collection_id: str,
    q: FilterQuery = "",
    add: FilterQuery = "",
    offset: OffsetQuery = 0,
) -> Response:
    """`q` filters the member volumes, and `add` searches for volumes to add."""
    with renderer.context.database.read() as connection:
        collection = get_collection(connection, collection_id, renderer.signed_in)
        members = {
            volume.id: volume
            for volume in list_members(connection, collection.id, renderer.signed_in)
        }
        matching = {volume.id: volume for volume in list_volumes(connection, renderer.signed_in, q)}
        paginated = Paginated.from_sequence(
            [matching[member_id] for member_id in members if member_id in matching],
            offset,
            _PAGE_SIZE,
        )
        search_results = list_volumes(connection, renderer.signed_in, add) if add else []
        candidates = [volume for volume in search_results if volume.id not in members]
        return renderer.render_template(
            "collection",
            collection=collection,
            tree=_CollectionTree(connection, renderer.signed_in),
            q=q,
            volumes=paginated,
            covers=get_first_page_numbers(connection, paginated.items),
            add=add,
            candidates=candidates[:_MAX_CANDIDATES],
            membership=get_collection_membership(connection, renderer, collection.id),
        )


def get_collection_membership(
    connection: Connection, renderer: PageRenderer, member_id: str
) -> CollectionMembership:
    parent_ids = get_parent_collection_ids(connection, member_id)
    collections = list_collections(connection, renderer.signed_in)
    paths = list_local_collection_paths(connection) if renderer.can_administer else {}
    return CollectionMembership(
        [collection for collection in collections if collection.id in parent_ids],
        {key: path for key, path in paths.items() if key != member_id and key not in parent_ids},
    )
