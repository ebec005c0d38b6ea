"""The interface that every authority implements."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from store.entities.queries import Entity


class AuthorityCandidate(Struct, frozen=True):
    uri: str
    name: str
    description: str
    match: bool
    """Whether the authority reports it as a confident match."""
    doubt: str | None = None
    """Why the record needs review, whatever `match` says."""
    coordinates: tuple[float, float] | None = None
    """Latitude and longitude."""


class Authority(Protocol):
    is_remote: bool

    async def find_candidates(
        self, entities: Sequence[Entity]
    ) -> list[list[AuthorityCandidate]]: ...
