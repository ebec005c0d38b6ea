"""An authority that implements the W3C Reconciliation API 0.2."""

import re
from collections.abc import Sequence
from urllib.parse import quote

import msgspec
from msgspec import Struct

from models.entities.authority_names import compute_heading_key
from models.entities.resolution import compute_name_key
from models.errors import TransientError
from models.page import ENTITY_TYPE_NAMES, EntityType
from store.entities.operations import HTTP_URL_PATTERN
from store.entities.queries import Entity
from workers.authority.candidates import AuthorityCandidate
from workers.http.client import HttpClient
from workers.http.ssrf_guard import extract_hosts

_WIKIDATA = "http://www.wikidata.org/entity/"
_WIKIDATA_CLASSES = {"PER": "Q5", "LOC": "Q2221906", "ORG": "Q43229"}
# Words in the type ids and names of services such as Wikidata, VIAF, GND and Getty.
_TYPE_PATTERNS: dict[EntityType, re.Pattern[str]] = {
    "ORG": re.compile(r"organi[sz]ation|corporat|körperschaft|company|business|\bq43229\b"),
    "LOC": re.compile(r"place|location|geogra[pf]|city|town|settlement|country|\btgn\b|\blieu"),
    "PER": re.compile(r"person|people|\bhuman\b|\bq5\b"),
}


class _ServiceType(Struct):
    id: str | int = ""
    name: str | None = None

    def to_entity_type(self) -> EntityType | None:
        text = f"{self.id} {self.name or ''}".lower()
        return next(
            (type for type, pattern in _TYPE_PATTERNS.items() if pattern.search(text)), None
        )


class _ServiceView(Struct):
    url: str = ""


class _ServiceManifest(Struct, rename="camel"):
    identifier_space: str = ""
    view: _ServiceView | None = None
    default_types: list[_ServiceType] = []

    def find_type_id(self, entity_type: EntityType) -> str | int | None:
        if self.identifier_space == _WIKIDATA:
            return _WIKIDATA_CLASSES.get(entity_type)
        return next((t.id for t in self.default_types if t.to_entity_type() == entity_type), None)

    def build_uri(self, identifier: str) -> str:
        if HTTP_URL_PATTERN.fullmatch(identifier):
            return identifier
        if self.view and not self.identifier_space.endswith("/"):
            return self.view.url.replace("{{id}}", quote(identifier, safe=""))
        return self.identifier_space + quote(identifier)


class _ReconciliationResult(Struct):
    id: str | int
    name: str = ""
    description: str | None = None
    match: bool = False
    type: list[_ServiceType | str] = []

    def find_doubt(self, entity: Entity, results: Sequence[_ReconciliationResult]) -> str | None:
        """Check the type and the name, because `match` may only mean that a label scored high."""
        service_types = (_ServiceType(t) if isinstance(t, str) else t for t in self.type)
        types = {type for t in service_types if (type := t.to_entity_type())}
        if types and entity.type not in types:
            return f"The record’s type is {ENTITY_TYPE_NAMES[min(types)]}."
        key = compute_name_key(entity.type, entity.name)
        if compute_heading_key(entity.type, self.name) != key:
            return "The record’s name differs."
        namesake_ids = {r.id for r in results if compute_heading_key(entity.type, r.name) == key}
        return "Several records have this name." if len(namesake_ids) > 1 else None


class _ReconciliationResults(Struct):
    result: list[_ReconciliationResult] = []


class ReconciliationService:
    is_remote = True

    def __init__(self, url: str, client: HttpClient) -> None:
        self._url, self._client = url, client
        self._manifest: _ServiceManifest | None = None

    async def find_candidates(self, entities: Sequence[Entity]) -> list[list[AuthorityCandidate]]:
        manifest = self._manifest = self._manifest or await self._request_json(_ServiceManifest)
        queries = {
            f"q{entity.id}": {"query": entity.name, "limit": 5}
            | ({"type": type_id} if (type_id := manifest.find_type_id(entity.type)) else {})
            for entity in entities
        }
        # The specification requires services to accept POST; GET is optional.
        form = {"queries": msgspec.json.encode(queries).decode()}
        responses = await self._request_json(dict[str, _ReconciliationResults], form)
        return [
            [
                AuthorityCandidate(
                    uri,
                    result.name,
                    result.description or "",
                    result.match,
                    result.find_doubt(entity, results),
                )
                for result in results
                if HTTP_URL_PATTERN.fullmatch(uri := manifest.build_uri(str(result.id)))
            ]
            for entity, key in zip(entities, queries, strict=True)
            for results in [responses.get(key, _ReconciliationResults()).result]
        ]

    async def _request_json[T](
        self, response_type: type[T], form: dict[str, str] | None = None
    ) -> T:
        allowed_hosts = extract_hosts([self._url])
        if form:
            download = await self._client.post_query(self._url, form, allowed_hosts)
        else:
            download = await self._client.get_document(self._url, allowed_hosts)
        try:
            return msgspec.json.decode(download.data, type=response_type)
        except msgspec.DecodeError as error:
            message = (
                f"{self._url} did not return a valid reconciliation service response: {error}."
            )
            raise TransientError(message) from error
