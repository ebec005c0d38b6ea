"""Queries over the membership graph of collections."""

from sqlalchemy import CTE, Select, select

from store.schema.core_tables import members


def select_member_ids(collection_id: str) -> Select[str]:
    return select(members.c.member_id.label("id")).where(members.c.collection_id == collection_id)


def select_descendants(collection_id: str) -> CTE:
    descendants: CTE = select_member_ids(collection_id).cte(recursive=True)
    return descendants.union(
        select(members.c.member_id).where(members.c.collection_id == descendants.c.id)
    )


def select_ancestors(member_id: str) -> CTE:
    parents = select(members.c.collection_id.label("id"))
    ancestors = parents.where(members.c.member_id == member_id).cte(recursive=True)
    return ancestors.union(parents.where(members.c.member_id == ancestors.c.id))
