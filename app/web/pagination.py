"""Offset pagination for lists on web pages."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Paginated[T]:
    items: Sequence[T]
    total: int
    offset: int
    page_size: int

    @staticmethod
    def from_sequence(items: Sequence[T], offset: int, page_size: int) -> Paginated[T]:
        return Paginated(items[offset : offset + page_size], len(items), offset, page_size)
