"""Reference texts: the bundled set for books of hours, and the sets that users add."""

import hashlib
from compression import zstd
from functools import cache
from pathlib import Path

from msgspec import Struct, json

BUNDLED_SET_NAME = "hours"
BUNDLED_SET_PATH = Path(__file__).parent / "data" / "hours.json.zst"


class Usage(Struct, frozen=True, array_like=True):
    """A section and hour in which a text is expected."""

    section: str
    hour: str
    weight: float
    """1 if the text is usual there, and less if it is occasional."""


class ReferenceText(Struct, frozen=True, omit_defaults=True):
    id: str
    """Versions of one text share an id."""
    title: str
    genre: str
    """`work` for a user's text. data/README.md lists the genres of the bundled set."""
    text: str
    psalm: int | None = None
    usages: tuple[Usage, ...] = ()


class ReferenceSet(Struct, frozen=True):
    name: str
    digest: str
    """Changes whenever `texts` does."""
    texts: tuple[ReferenceText, ...]


def build_reference_set(name: str, texts: tuple[ReferenceText, ...]) -> ReferenceSet:
    return ReferenceSet(name, hashlib.sha256(json.encode(texts)).hexdigest()[:16], texts)


def build_user_set(name: str, texts_by_title: dict[str, str]) -> ReferenceSet:
    texts = (
        ReferenceText(f"{name}/{title}", title, "work", text)
        for title, text in sorted(texts_by_title.items())
    )
    return build_reference_set(name, tuple(texts))


@cache
def load_bundled_set() -> ReferenceSet:
    return json.decode(zstd.decompress(BUNDLED_SET_PATH.read_bytes()), type=ReferenceSet)
