"""Create, nest, update and delete collections."""

from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field, StringConstraints

from app.context import AppContext
from app.server.auth import AdminDep, AppContextDep, PrincipalDep
from store import collections
from store.collections import MAX_NAME_LENGTH
from store.visibility import record_user_choice
from store.volumes import Volume

router = APIRouter(prefix="/api/collections", tags=["Collections"])

_Label = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH)
]


class CreateCollectionRequest(BaseModel):
    label: _Label
    parent: str | None = Field(None, description="The id of the parent collection.")
    public: bool = True


class UpdateCollectionRequest(BaseModel):
    label: _Label | None = None
    public: bool | None = None


class CollectionResponse(BaseModel):
    id: str
    iiif: str
    label: str
    private: bool


class CollectionMemberResponse(BaseModel):
    id: str
    kind: Literal["volume", "collection"]
    label: str


class CollectionDetailResponse(CollectionResponse):
    members: list[CollectionMemberResponse]


@router.get("")
def list_collections(context: AppContextDep, principal: PrincipalDep) -> list[CollectionResponse]:
    with context.database.read() as connection:
        stored = collections.list_collections(connection, principal.can_view_private)
    return [_serialize_collection(collection, context) for collection in stored]


@router.post("", status_code=201)
def create_collection(
    body: CreateCollectionRequest, context: AppContextDep, admin: AdminDep
) -> CollectionDetailResponse:
    with context.database.write() as connection:
        collection_id = collections.create_collection(
            connection, body.label, body.parent, not body.public
        )
    return get_collection(collection_id, context, admin)


@router.get("/{collection}")
def get_collection(
    collection: str, context: AppContextDep, principal: PrincipalDep
) -> CollectionDetailResponse:
    with context.database.read() as connection:
        stored = collections.get_collection(connection, collection, principal.can_view_private)
        stored_members = collections.list_members(
            connection, collection, principal.can_view_private
        )
    members = [
        CollectionMemberResponse(
            id=member.id,
            kind="volume" if isinstance(member, Volume) else "collection",
            label=member.label,
        )
        for member in stored_members
    ]
    return CollectionDetailResponse(
        **_serialize_collection(stored, context).model_dump(), members=members
    )


@router.patch("/{collection}")
def update_collection(
    collection: str, body: UpdateCollectionRequest, context: AppContextDep, admin: AdminDep
) -> CollectionDetailResponse:
    """Rename a collection or change its visibility. The visibility of members is unchanged."""
    with context.database.write() as connection:
        current = collections.get_collection(connection, collection, include_private=True)
        collections.save_collection(connection, collection, label=body.label or current.label)
        if body.public is not None:
            record_user_choice(connection, collection, body.public)
    return get_collection(collection, context, admin)


@router.delete("/{collection}", status_code=204)
def delete_collection(collection: str, context: AppContextDep, _: AdminDep) -> None:
    """Delete a collection, but not its members."""
    with context.database.write() as connection:
        collections.delete_collection(connection, collection)


@router.put("/{collection}/members/{member}", status_code=204)
def add_member(collection: str, member: str, context: AppContextDep, _: AdminDep) -> None:
    """Add a member. `member` is the id of a volume or of a collection."""
    with context.database.write() as connection:
        collections.add_member(connection, collection, member)


@router.delete("/{collection}/members/{member}", status_code=204)
def remove_member(collection: str, member: str, context: AppContextDep, _: AdminDep) -> None:
    with context.database.write() as connection:
        collections.get_collection(connection, collection, include_private=True)
        collections.remove_members(connection, collection, [member])


def _serialize_collection(
    collection: collections.Collection, context: AppContext
) -> CollectionResponse:
    url = context.urls.build_collection_url(collection.id)
    return CollectionResponse(
        id=collection.id, iiif=url, label=collection.label, private=collection.private
    )
