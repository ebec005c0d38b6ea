"""Link entities that have one certain match, and queue the doubtful for review."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path

from models.entities.authority_names import find_date_conflict, is_ambiguous_name
from store.db.database import Database
from store.entities.link_suggestions import LinkSuggestion, get_mention_years, replace_suggestions
from store.entities.operations import HTTP_URL_PATTERN, link_entities
from store.entities.places import save_coordinates
from store.entities.queries import Entity, list_unlinked_entities
from workers.authority.candidates import Authority, AuthorityCandidate
from workers.authority.geonames import GEONAMES_SOURCE, GeoNamesAuthority
from workers.authority.reconciliation import ReconciliationService
from workers.authority.table import TableAuthority
from workers.http.client import HttpClient
from workers.http.errors import RefusalError

_REMOTE_BATCH_SIZE = 10
_LOCAL_BATCH_SIZE = 1000
_MAX_SUGGESTIONS = 5
_MAX_CONSECUTIVE_REFUSALS = 2 * _REMOTE_BATCH_SIZE


@dataclass
class LinkingResult:
    attempted_count: int
    linked_count: int = 0
    queued_count: int = 0
    refused_names: list[str] = field(default_factory=list)


def open_authority(source: str, client: HttpClient) -> Authority:
    """Open `source`: a URL, a path or `geonames`. It is the operator's, so any host is allowed."""
    if HTTP_URL_PATTERN.fullmatch(source):
        return ReconciliationService(source, client)
    return GeoNamesAuthority() if source == GEONAMES_SOURCE else TableAuthority(Path(source))


async def link_unlinked_entities(database: Database, authority: Authority) -> LinkingResult:
    """Names that occur only in private volumes are never sent to a remote service."""
    with database.read() as connection:
        entities = list_unlinked_entities(connection, include_private=not authority.is_remote)
        years = get_mention_years(connection)
    if authority.is_remote:
        entities = [
            entity for entity in entities if not is_ambiguous_name(entity.type, entity.name)
        ]
    if isinstance(authority, GeoNamesAuthority):
        entities = [entity for entity in entities if entity.type == "LOC"]
    result = LinkingResult(len(entities))
    lookup = _Lookup(authority, result.refused_names)
    batch_size = _REMOTE_BATCH_SIZE if authority.is_remote else _LOCAL_BATCH_SIZE
    for batch in batched(entities, batch_size, strict=False):
        links, suggestions = {}, {}
        coordinates: dict[str, tuple[float, float]] = {}
        for entity, candidates in zip(batch, await lookup.find_candidates(batch), strict=True):
            doubts = {c: _find_doubt(entity, c, years.get(entity.id)) for c in candidates}
            certain = [c for c, doubt in doubts.items() if c.match and not doubt]
            if len({candidate.uri for candidate in certain}) == 1:
                links[entity.id], candidates = certain[0].uri, certain
            elif candidates := candidates[:_MAX_SUGGESTIONS]:
                default = "Several records match." if len(candidates) > 1 else "An uncertain match."
                suggestions[entity.id] = [
                    LinkSuggestion(c.uri, c.name, c.description, doubts[c] or default)
                    for c in candidates
                ]
            coordinates |= {c.uri: c.coordinates for c in candidates if c.coordinates}
        if links or suggestions:
            with database.write() as connection:
                save_coordinates(connection, coordinates)
                link_entities(connection, links)
                replace_suggestions(connection, suggestions)
        result.linked_count += len(links)
        result.queued_count += len(suggestions)
    return result


def _find_doubt(entity: Entity, candidate: AuthorityCandidate, year: int | None) -> str | None:
    if entity.type != "PER":
        return candidate.doubt
    if is_ambiguous_name(entity.type, entity.name):
        return "The name does not identify one person."
    return find_date_conflict(f"{candidate.name} {candidate.description}", year) or candidate.doubt


class _Lookup:
    """Skips the names that a service refuses, unless it refuses everything."""

    def __init__(self, authority: Authority, refused_names: list[str]) -> None:
        self._authority, self._refused_names = authority, refused_names
        self._consecutive_refusals = 0

    async def find_candidates(self, entities: Sequence[Entity]) -> list[list[AuthorityCandidate]]:
        try:
            candidates = await self._authority.find_candidates(entities)
        except RefusalError:
            if len(entities) > 1:
                return [(await self.find_candidates([entity]))[0] for entity in entities]
            self._consecutive_refusals += 1
            if self._consecutive_refusals >= _MAX_CONSECUTIVE_REFUSALS:
                raise
            self._refused_names.append(entities[0].name)
            return [[]]
        self._consecutive_refusals = 0
        return candidates
