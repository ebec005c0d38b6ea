"""The other term sequences that a phrase can have on a page."""

from collections.abc import Iterator

from models.text.abbreviations import apply_medieval_spelling

type Terms = tuple[str, ...]

_SPELLING_PAIRS = (("mihi", "michi"), ("nihil", "nichil"))


def iter_hyphenation_variants(terms: Terms) -> Iterator[Terms]:
    """Yield `terms`, and their forms with a hyphen at a line end: well-known."""
    yield terms
    yield from _join_adjacent_terms(terms, "-")


def iter_manuscript_variants(terms: Terms) -> Iterator[Terms]:
    """Yield other spacings and spellings of a phrase that is too short for its search key."""
    swaps = dict(_SPELLING_PAIRS) | {medieval: normal for normal, medieval in _SPELLING_PAIRS}
    spellings = [
        terms,
        tuple(map(apply_medieval_spelling, terms)),
        tuple(swaps.get(term, term) for term in terms),
        tuple(term.replace("y", "i") for term in terms),
        tuple(f"ih{term[1:]}" if term.startswith("iesu") else term for term in terms),
    ]
    for spelling in dict.fromkeys(spellings):
        for variant in (spelling, *_join_adjacent_terms(spelling, ""), *_split_terms(spelling)):
            if variant != terms:
                yield variant


def _join_adjacent_terms(terms: tuple[str, ...], separator: str) -> Iterator[tuple[str, ...]]:
    for index in range(len(terms) - 1):
        yield (*terms[:index], terms[index] + separator + terms[index + 1], *terms[index + 2 :])


def _split_terms(terms: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for index, term in enumerate(terms):
        # Splitting a two-letter term would match too many pairs of single letters.
        for offset in range(1, len(term) if len(term) > 2 else 0):
            yield (*terms[:index], term[:offset], term[offset:], *terms[index + 1 :])
