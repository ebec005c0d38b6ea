"""Compare the texts of volumes."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection

from manifests.csv_writer import CsvCell, write_csv
from models.errors import LimitError
from models.sections.comparison import ComparisonRow, align_volumes
from store.sections.queries import list_collection_text_ids, list_volume_texts
from store.volumes import Volume, get_volume

MAX_COMPARED_VOLUMES = 8


def compare_volumes(
    connection: Connection, volume_ids: Sequence[str], include_private: bool
) -> tuple[list[Volume], list[ComparisonRow]]:
    unique_ids = list(dict.fromkeys(volume_ids))
    if len(unique_ids) > MAX_COMPARED_VOLUMES:
        raise LimitError(
            f"At most {MAX_COMPARED_VOLUMES} volumes can be compared, not {len(unique_ids)}."
        )
    volumes = [get_volume(connection, volume_id, include_private) for volume_id in unique_ids]
    return volumes, align_volumes([list_volume_texts(connection, volume.id) for volume in volumes])


def write_collection_texts_csv(
    connection: Connection, collection_id: str, include_private: bool
) -> bytes:
    """Write a row for each volume and a column for each text, with its number of occurrences."""
    volumes = list_collection_text_ids(connection, collection_id, include_private)
    columns = list(dict.fromkeys(text_id for volume in volumes for text_id in volume.text_ids))
    rows: list[list[CsvCell]] = []
    for volume in volumes:
        counts = Counter(volume.text_ids)
        rows.append([volume.id, volume.label, volume.shelfmark, *(counts[x] for x in columns)])
    return write_csv(("volume", "label", "shelfmark", *columns), rows)
