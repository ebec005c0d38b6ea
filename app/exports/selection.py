"""Resolve the `export` command's arguments to volumes."""

import re
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Connection

from models.errors import NotFoundError
from store.collections import list_collections, list_descendant_volume_ids
from store.volumes import Volume, compute_resource_id, list_volumes

_PUBLISHED_URL_ID = re.compile(r"/(?:iiif|iiif/collection|view)/([0-9a-f]{16})\b")


def select_volumes(connection: Connection, names: Sequence[str]) -> list[tuple[Volume, bool]]:
    """Return each selected volume with whether `names` lists it directly. Empty selects all."""
    volumes = {volume.id: volume for volume in list_volumes(connection, include_private=True)}
    collections = list_collections(connection, include_private=True)
    selected = {} if names else dict.fromkeys(volumes, False)
    for name in names:
        ids = {name, compute_resource_id(name), compute_resource_id(Path(name).resolve().as_uri())}
        ids.update(_PUBLISHED_URL_ID.findall(name))
        collection_ids = [
            collection.id
            for collection in collections
            if collection.id in ids or collection.label == name
        ]
        if volume_ids := ids & volumes.keys():
            selected |= dict.fromkeys(volume_ids, True)
        elif not collection_ids:
            raise NotFoundError(f"No volume or collection matches {name!r}.")
        else:
            for collection_id in collection_ids:
                for volume_id in list_descendant_volume_ids(
                    connection, collection_id, include_private=True
                ):
                    selected.setdefault(volume_id, False)
    return [(volumes[volume_id], is_explicit) for volume_id, is_explicit in selected.items()]
