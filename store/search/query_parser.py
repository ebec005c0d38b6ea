"""The query language: Lucene-style phrases, AND, OR, minus, parentheses, fields, `~` and `*`.

No library parser fits. Tantivy's returns an opaque query, but highlighting, suggestions and volume
filters need the syntax tree. A general Lucene parser would need its grammar overridden: here a
space binds more loosely than OR, curly quotes delimit phrases, punctuation-only words are ignored,
and size limits and errors are reported in terms that a reader can act on.
"""

import re
from collections.abc import Sequence

from manifests.catalog.dates import YearRange
from models.errors import BadInputError, LimitError
from models.text.normalization import expand_umlauts, extract_terms, join_digit_groups
from store.search.query_nodes import (
    CAPTION,
    DATE,
    KEYWORDS,
    LABEL,
    LANGUAGE,
    META,
    NAME_FIELDS,
    NOTE,
    ORIGIN,
    TEXT,
    And,
    Fuzzy,
    Glob,
    Not,
    Or,
    Phrase,
    Prefix,
    Proximity,
    QueryNode,
    ScopeFilter,
    TermPattern,
    Wildcard,
    iter_positive_patterns,
)

MAX_QUERY_LENGTH = 1000
MAX_QUERY_WORDS = 64
MAX_INEXACT_WORDS = 8
MAX_NESTING_DEPTH = 16
MAX_SLOP = 50
MAX_STARS_PER_WORD = 3

DEFAULT_FIELDS = (TEXT, NOTE, CAPTION)
_SCOPES = ("volume", "collection", DATE, LANGUAGE)
_FIELDS: dict[str, tuple[str, ...]] = {
    **{field: (field,) for field in (*NAME_FIELDS, *KEYWORDS, *_SCOPES, TEXT, NOTE, LABEL, ORIGIN)},
    "entity": NAME_FIELDS,
    "organization": ("organisation",),
    META: (META, LABEL, CAPTION),
}
_FIELD_NAME = f"(?i:{'|'.join(_FIELDS)})"

_YEAR_RANGE = re.compile(
    r"\[\s*(\d{1,4}|\*)\s+TO\s+(\d{1,4}|\*)\s*\]|(\d{1,4})(?:-(\d{3,4}))?|\*", re.IGNORECASE
)
_CURLY_QUOTES = str.maketrans("“”„", '"""')
_TOKEN_PATTERN = re.compile(
    rf"""(?P<operator> [()] | [-+](?=[\w"(*]|=") | (?:AND|OR|NOT)(?![^\s()"]) )
      | (?P<field> (?a:{_FIELD_NAME}) ) :(?=\S)
      | (?P<words> =?"[^"]*"? (?:[~*][^\s()"]*)? | (?<=(?i:date):)\[[^\]]*\] | [^\s()"]+ )""",
    re.VERBOSE,
)
_QUERY_SYNTAX_PATTERN = re.compile(
    rf"""["*~] | (^|\s)-[\w(] | \b({"|".join(_FIELDS)}):\S""", re.VERBOSE
)


def parse_query(text: str, fields: Sequence[str] = DEFAULT_FIELDS) -> QueryNode:
    """Parse `text`. Words without a field prefix are searched in `fields`."""
    check_query_size(text)
    parser = _QueryParser(text.translate(_CURLY_QUOTES))
    query = parser.parse_sequence(tuple(fields))
    if parser.tokens:
        raise BadInputError("The query has an unmatched closing parenthesis.")
    if query is None:
        raise BadInputError("The query has no words to search for.")
    if parser.inexact_word_count > MAX_INEXACT_WORDS:
        raise LimitError(
            f"A query may have at most {MAX_INEXACT_WORDS} words with ~ or *, "
            f"but has {parser.inexact_word_count}."
        )
    return query


def parse_viewer_query(text: str, fields: Sequence[str]) -> list[QueryNode]:
    """Return interpretations of a viewer's query `text`. Use the first that has matches.

    Viewers cannot display an error, so a malformed query is treated as plain words.
    """
    check_query_size(text)
    if not text.strip():
        return [Or(tuple(Wildcard(field) for field in fields))]
    if _QUERY_SYNTAX_PATTERN.search(text.translate(_CURLY_QUOTES)) and (
        query := _try_parse_highlightable(text, fields)
    ):
        return [query]
    words = [word for word in text.split() if extract_terms(word)]
    if not words:
        return []
    phrase = _build_phrase(fields, text)
    if len(words) == 1:
        return [phrase]
    # Try the phrase before the Boolean query: WAR AND PEACE is probably a title.
    boolean_query = (
        _try_parse_highlightable(text, fields) if {"AND", "OR", "NOT"} & set(text.split()) else None
    )
    return [phrase, boolean_query or And(tuple(_build_phrase(fields, word) for word in words))]


def _try_parse_highlightable(text: str, fields: Sequence[str]) -> QueryNode | None:
    """Return the parsed query, or `None` if it is malformed or has no positive pattern."""
    try:
        query = parse_query(text, fields)
    except LimitError:
        raise
    except BadInputError:
        return None
    return query if any(iter_positive_patterns(query)) else None


def check_query_size(text: str) -> None:
    if len(text) > MAX_QUERY_LENGTH:
        raise LimitError(
            f"A query may have at most {MAX_QUERY_LENGTH} characters, but has {len(text)}."
        )
    if (word_count := len(extract_terms(text))) > MAX_QUERY_WORDS:
        raise LimitError(f"A query may have at most {MAX_QUERY_WORDS} words, but has {word_count}.")


def parse_year_range(text: str) -> YearRange:
    if not (match := _YEAR_RANGE.fullmatch(text)):
        raise BadInputError(
            f"Invalid date {text}. Expected a year or a range: date:1475, date:[1450 TO 1500]."
        )
    low, high = match[1] or match[3] or "*", match[2] or match[4] or match[3] or "*"
    first, last = 0 if low == "*" else int(low), 9999 if high == "*" else int(high)
    if first > last:
        raise BadInputError(f"Invalid date {text}: {first} is after {last}.")
    return first, last


def get_default_edit_distance(term: str) -> int:
    """Return 1 for a short term, for which 2 edits match too many words, and 2 otherwise."""
    return 1 if len(term) <= 5 else 2


class _QueryParser:
    """A recursive descent parser. Precedence, highest first: minus, AND, OR, space.

    An operand that contains only punctuation parses to `None` and is omitted.
    """

    def __init__(self, text: str) -> None:
        self.tokens = list(_TOKEN_PATTERN.finditer(text))[::-1]
        self.inexact_word_count = 0
        self.depth = 0

    def parse_sequence(self, fields: tuple[str, ...]) -> QueryNode | None:
        operands = []
        while self.tokens and self.tokens[-1]["operator"] != ")":
            operands.append(self._parse_or(fields))
        return _combine_operands(And, operands)

    def _parse_or(self, fields: tuple[str, ...]) -> QueryNode | None:
        operands = [self._parse_and(fields)]
        while self._accept_operator("OR"):
            operands.append(self._parse_and(fields))
        return _combine_operands(Or, operands)

    def _parse_and(self, fields: tuple[str, ...]) -> QueryNode | None:
        operands = [self._parse_nested(fields)]
        while self._accept_operator("AND"):
            operands.append(self._parse_nested(fields))
        return _combine_operands(And, operands)

    def _parse_nested(self, fields: tuple[str, ...]) -> QueryNode | None:
        self.depth += 1
        if self.depth > MAX_NESTING_DEPTH:
            raise LimitError(f"A query may nest at most {MAX_NESTING_DEPTH} levels deep.")
        operand = self._parse_operand(fields)
        self.depth -= 1
        return operand

    def _parse_operand(self, fields: tuple[str, ...]) -> QueryNode | None:
        if not self.tokens:
            raise BadInputError("Expected a word at the end of the query.")
        operator, field, words = self.tokens.pop().groups()
        if words:
            return self._parse_words(words, fields)
        if field:
            return self._parse_nested(_FIELDS[field.lower()])
        if operator == "(":
            group = self.parse_sequence(fields)
            if not self._accept_operator(")"):
                raise BadInputError("The query has an unmatched opening parenthesis.")
            return group
        if operator not in ("+", "-", "NOT"):
            raise BadInputError(f"Expected a word before {operator} in the query.")
        operand = self._parse_nested(fields)
        return operand if operand is None or operator == "+" else Not(operand)

    def _parse_words(self, token: str, fields: tuple[str, ...]) -> QueryNode | None:
        if fields and fields[0] in _SCOPES:
            if fields[0] == DATE:
                parse_year_range(token.strip('"'))
            return ScopeFilter(fields[0], token.strip('"'))
        is_quoted = token.startswith(('"', '="'))
        text, suffix = _split_phrase(token) if is_quoted else _split_word(token)
        if not (word_terms := _extract_query_terms(text)):
            return Or(tuple(Wildcard(field) for field in fields)) if "*" in token else None
        phrase = _build_phrase(fields, text, is_exact=token.startswith('="'))
        is_glob = not is_quoted and "*" in text
        if not is_glob and (not suffix or (is_quoted and len(word_terms) == 1)):
            return phrase
        self.inexact_word_count += 1
        if is_glob:
            return Or(tuple(_build_glob_query(field, text + suffix) for field in fields))
        if is_quoted:
            return Or((phrase, *(Proximity(name, word_terms, int(suffix[1:])) for name in fields)))
        patterns = tuple(_build_inexact_query(field, word_terms, suffix) for field in fields)
        return Or(patterns if suffix == "*" else (phrase, *patterns))

    def _accept_operator(self, operator: str) -> bool:
        is_next = bool(self.tokens) and self.tokens[-1]["operator"] == operator
        if is_next:
            self.tokens.pop()
        return is_next


def _split_phrase(token: str) -> tuple[str, str]:
    """Split a quoted `token` into its text and its `~N` suffix."""
    text, closing_quote, suffix = token.removeprefix("=")[1:].partition('"')
    if not closing_quote:
        raise BadInputError(f"The query has an unmatched quotation mark: {token}.")
    if suffix and not (re.fullmatch("~[0-9]{1,2}", suffix) and int(suffix[1:]) <= MAX_SLOP):
        raise BadInputError(f"A phrase may be followed by ~1 to ~{MAX_SLOP}, not by {suffix}.")
    return text, "" if suffix == "~0" else suffix


def _split_word(token: str) -> tuple[str, str]:
    """Split `token` into its text and its `*`, `~` or `~N` suffix."""
    word_match = re.fullmatch(r"([^~]*?)(\*+|)|([^*~]*)(~[012]?)", token)
    if word_match is None:
        raise BadInputError(
            f"Invalid word {token}: ~, ~1 or ~2 is allowed only at the end, and not with *."
        )
    if word_match[4]:
        return word_match[3], "" if word_match[4] == "~0" else word_match[4]
    return word_match[1], word_match[2][:1]


def _extract_query_terms(text: str) -> tuple[str, ...]:
    return tuple(extract_terms(join_digit_groups(text)))


def _build_glob_query(field: str, text: str) -> Glob:
    parts = re.split(r"\*+", text)
    if len(parts) > MAX_STARS_PER_WORD + 1:
        raise LimitError(f"A word may have at most {MAX_STARS_PER_WORD} asterisks: {text}.")
    return Glob(field, tuple("-".join(extract_terms(part)) for part in parts))


def _build_inexact_query(field: str, word_terms: tuple[str, ...], suffix: str) -> QueryNode:
    """Build a prefix or fuzzy query. `suffix` applies to the last term: `hom` in `l'hom*`."""
    *leading_terms, last_term = get_field_terms(field, word_terms)
    pattern: TermPattern = (
        Prefix(field, last_term)
        if suffix == "*"
        else Fuzzy(field, last_term, int(suffix[1:] or get_default_edit_distance(last_term)))
    )
    return And((Phrase(field, tuple(leading_terms)), pattern)) if leading_terms else pattern


def get_field_terms(field: str, word_terms: tuple[str, ...]) -> tuple[str, ...]:
    """Join a class name into one term, so `miniature` does not match `miniature-and-text`."""
    return ("-".join(word_terms),) if field in KEYWORDS else word_terms


def _build_phrase(fields: Sequence[str], text: str, is_exact: bool = False) -> QueryNode:
    words = () if is_exact else tuple(join_digit_groups(text).split())
    terms = _extract_query_terms(text)
    phrases = [
        Phrase(field, get_field_terms(field, terms), words if field == TEXT else ())
        for field in fields
    ]
    if not text.isascii() and (expanded := _extract_query_terms(expand_umlauts(text))) != terms:
        phrases += [Phrase(field, get_field_terms(field, expanded)) for field in fields]
    return Or(tuple(phrases))


def _combine_operands(
    node_type: type[And] | type[Or], operands: list[QueryNode | None]
) -> QueryNode | None:
    nonempty = tuple(operand for operand in operands if operand is not None)
    return node_type(nonempty) if len(nonempty) > 1 else next(iter(nonempty), None)
