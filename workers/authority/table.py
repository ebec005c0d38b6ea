"""An authority in a CSV or Excel file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from manifests.table_reader import read_table
from models.entities.authority_names import compute_heading_key
from models.entities.resolution import compute_name_key
from models.entities.spans import ENTITY_TYPES
from models.errors import BadInputError
from models.page import ENTITY_TYPE_NAMES, EntityType
from store.entities.operations import HTTP_URL_PATTERN
from store.entities.queries import Entity
from workers.authority.candidates import AuthorityCandidate

_TYPES_BY_LABEL: dict[str, EntityType] = {
    word.lower(): type for type, name in ENTITY_TYPE_NAMES.items() for word in (type, name)
} | {"location": "LOC", "organization": "ORG"}


class TableAuthority:
    """A table with the columns `name`, `uri` and optionally `type`, and one row per variant."""

    is_remote = False

    def __init__(self, file: Path) -> None:
        self._names: dict[tuple[EntityType, str], dict[str, str]] = defaultdict(dict)
        for row_number, row in _iter_authority_rows(file):
            name, uri, type_label = (row.get(column, "") for column in ("name", "uri", "type"))
            if not uri or not name:
                continue
            if not HTTP_URL_PATTERN.fullmatch(uri):
                raise BadInputError(
                    f"{file}, row {row_number}: {uri[:80]!r} is not an http(s) URI."
                )
            if type_label and type_label.lower() not in _TYPES_BY_LABEL:
                valid_types = ", ".join(ENTITY_TYPE_NAMES.values())
                raise BadInputError(
                    f"{file}, row {row_number}: {type_label[:80]!r} is not one of {valid_types}."
                )
            for type in [_TYPES_BY_LABEL[type_label.lower()]] if type_label else ENTITY_TYPES:
                self._names[type, compute_heading_key(type, name)].setdefault(uri, name)
        if not self._names:
            raise BadInputError(f"{file} has no row with both a name and a URI.")

    async def find_candidates(self, entities: Sequence[Entity]) -> list[list[AuthorityCandidate]]:
        matches = (
            self._names.get((entity.type, compute_name_key(entity.type, entity.name)), {})
            for entity in entities
        )
        return [
            [AuthorityCandidate(uri, name, "", match=True) for uri, name in names_by_uri.items()]
            for names_by_uri in matches
        ]


def _iter_authority_rows(file: Path) -> Iterator[tuple[int, dict[str, str]]]:
    table = read_table(file, lambda row: "name" in row and ("uri" in row or "url" in row))
    if table is None:
        raise BadInputError(f"{file} needs a header row with the columns name and uri.")
    header = ["uri" if name == "url" else name for name in table.header]
    for row_number, cells in table.rows:
        yield row_number, dict(zip(header, cells, strict=False))
