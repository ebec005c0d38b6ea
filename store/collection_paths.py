"""The paths by which users tell their own collections apart."""

from collections import Counter

from sqlalchemy import Connection

from store.collections import list_collection_edges, list_collections

_SEPARATOR = " › "


def list_local_collection_paths(connection: Connection) -> dict[str, str]:
    """Return a unique path for each user-created collection, by id, in alphabetical order."""
    collections = list_collections(connection, include_private=True)
    labels = {collection.id: collection.label for collection in collections}
    parent_ids = {child: parent for parent, child in sorted(list_collection_edges(connection))}

    def build_path(collection_id: str) -> str:
        ids = [collection_id]
        while (parent_id := parent_ids.get(ids[0])) and parent_id not in ids:
            ids.insert(0, parent_id)
        return _SEPARATOR.join(labels[level_id] for level_id in ids if level_id in labels)

    paths = sorted(
        (build_path(entry.id), entry.id) for entry in collections if entry.source is None
    )
    counts = Counter(path for path, _ in paths)
    return {key: path if counts[path] == 1 else f"{path} ({key[:6]})" for path, key in paths}
