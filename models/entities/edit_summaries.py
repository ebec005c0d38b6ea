"""The one-line descriptions of entity edits that the edit history stores and displays."""

from collections.abc import Iterable

from models.page import ENTITY_TYPE_NAMES, EntityType


def format_update_summary(
    entity_type: EntityType | None, name: str | None, authority: str | None
) -> str:
    """Describe the values that are not `None`. An empty `name` or `authority` was cleared."""
    clauses = [f"Changed to {ENTITY_TYPE_NAMES[entity_type]}"] if entity_type else []
    if name is not None:
        clauses.append(f"Renamed to {name or 'its best spelling'}")
    if authority is not None:
        clauses.append(f"Linked to {authority}" if authority else "Unlinked")
    return "; ".join(clauses)


def format_merge_summary(merged_names: Iterable[str], target_name: str) -> str:
    return f"Merged {', '.join(merged_names)} into {target_name}"


def format_split_summary(spellings: Iterable[str], entity_name: str) -> str:
    return f"Split {', '.join(dict.fromkeys(spellings))} from {entity_name}"
