"""Compile a query to the Tantivy queries that select its pages."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from tantivy import Occur, Query

from models.text.approximate_match import MIN_KEY_LENGTH, ApproximatePattern
from store.search.documents import (
    CATALOG_ID,
    GRAMS,
    HANDWRITING,
    MOTIVATION,
    NONEMPTY_FIELDS,
    SCHEMA,
)
from store.search.index import SearchView
from store.search.phrase_variants import Terms, iter_hyphenation_variants, iter_manuscript_variants
from store.search.query_nodes import (
    CATALOG_FIELDS,
    META,
    NOTE,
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
)
from store.search.tantivy_queries import (
    ALL_PAGES,
    build_disjunction,
    build_phrase_query,
    build_term_query,
    build_volumes_query,
    filter_query,
    restrict_query,
)
from store.search.verification import CandidateVerifier
from store.search.volume_filters import find_volume_ids, resolve_scope


@dataclass(frozen=True, slots=True)
class CompiledPattern:
    exact_query: Query | None = None
    approximate_query: Query | None = None
    exact_variants: Sequence[Terms] = ()
    manuscript_variants: Sequence[Terms] = ()
    approximate_pattern: ApproximatePattern | None = None


class CompiledQuery:
    def __init__(
        self,
        view: SearchView,
        query: QueryNode,
        conditions: Sequence[Query] = (),
        motivations: Sequence[str] = (),
    ) -> None:
        """Compile `query` for the visible pages that match all `conditions`.

        With `motivations`, only user annotations that have one of them match.
        """
        self.view, self.query, self.motivations = view, query, motivations
        self.patterns: dict[TermPattern, CompiledPattern] = {}
        self._scopes: dict[ScopeFilter, list[str]] = {}
        required = query.operands if isinstance(query, And) else ()
        scopes = [self._compile_scope(node) for node in required if isinstance(node, ScopeFilter)]
        self._verifier = CandidateVerifier(view, [*conditions, *scopes])
        page_query = self._compile_node(query, is_exact=False) or Query.empty_query()
        self.page_query = restrict_query(view, page_query, *conditions)
        self.exact_query: Query | None = None
        """Matches the exact pages among those of `page_query`. `None` if all are exact."""
        if any(pattern.approximate_query for pattern in self.patterns.values()):
            self.exact_query = self._compile_node(query, is_exact=True) or Query.empty_query()

    def find_volume_ids(self) -> list[str]:
        """Return the volumes whose catalogue records match the query in place of a page's text."""
        catalog_query = self._compile_catalog_node(self.query)
        return find_volume_ids(self.view, catalog_query) if catalog_query else []

    def _compile_node(self, query: QueryNode, is_exact: bool) -> Query | None:
        """Return the Tantivy query, or `None` if it cannot match and can be pruned."""
        match query:
            case Or(operands):
                return build_disjunction(self._compile_node(node, is_exact) for node in operands)
            case And() | Not():
                required, excluded = _split_operands(query)
                return _build_conjunction(
                    [self._compile_node(node, is_exact) for node in required] or [ALL_PAGES],
                    [self._compile_node(node, is_exact=False) for node in excluded],
                )
            case ScopeFilter():
                return self._compile_scope(query)
        if query not in self.patterns:
            self.patterns[query] = self._compile_pattern(query)
        pattern = self.patterns[query]
        return build_disjunction(
            [pattern.exact_query, None if is_exact else pattern.approximate_query]
        )

    def _compile_catalog_node(self, query: QueryNode) -> Query | None:
        match query:
            case Or(operands):
                return build_disjunction(map(self._compile_catalog_node, operands))
            case And() | Not():
                required, excluded = _split_operands(query)
                return _build_conjunction(
                    [self._compile_catalog_node(node) for node in required] or [None],
                    [self._compile_catalog_node(node) for node in excluded],
                )
            case ScopeFilter():
                volume_ids = self._resolve_scope(query)
                return Query.term_set_query(SCHEMA, CATALOG_ID, volume_ids) if volume_ids else None
        if query.field == TEXT:
            return self._compile_terms(replace(query, field=META))
        return self._compile_terms(query) if query.field in CATALOG_FIELDS else None

    def _resolve_scope(self, scope: ScopeFilter) -> list[str]:
        if scope not in self._scopes:
            self._scopes[scope] = resolve_scope(self.view, scope)
        return self._scopes[scope]

    def _compile_scope(self, scope: ScopeFilter) -> Query:
        return build_volumes_query(self._resolve_scope(scope))

    def _compile_pattern(self, pattern: TermPattern) -> CompiledPattern:
        if not self._has_terms(pattern.field):
            return CompiledPattern()
        if isinstance(pattern, Phrase) and pattern.field == TEXT:
            return self._compile_text_phrase(pattern)
        if isinstance(pattern, Proximity) and pattern.field not in CATALOG_FIELDS:
            query = self._verifier.select_proximity_pages(pattern)
        else:
            query = self._compile_terms(pattern)
        if query and pattern.field in CATALOG_FIELDS:
            query = build_volumes_query(find_volume_ids(self.view, query))
        if query and pattern.field == NOTE and self.motivations:
            query = filter_query(
                query, Query.term_set_query(SCHEMA, MOTIVATION, list(self.motivations))
            )
        return (
            CompiledPattern(None, query) if isinstance(pattern, Fuzzy) else CompiledPattern(query)
        )

    def _compile_terms(self, pattern: TermPattern) -> Query | None:
        match pattern:
            case Phrase(field, terms):
                return build_phrase_query(field, terms) if self._is_indexed(field, terms) else None
            case Proximity(field, terms, slop):
                return build_phrase_query(field, terms, slop)
            case Prefix(field, prefix):
                return Query.regex_query(SCHEMA, field, f"{re.escape(prefix)}.*")
            case Glob(field, parts):
                return Query.regex_query(SCHEMA, field, ".*".join(map(re.escape, parts)))
            case Wildcard(field):
                return build_term_query(NONEMPTY_FIELDS, field)
            case Fuzzy(field, term, max_edits):
                return Query.fuzzy_term_query(SCHEMA, field, term, max_edits)

    def _compile_text_phrase(self, phrase: Phrase) -> CompiledPattern:
        variants = self._filter_indexed(iter_hyphenation_variants(phrase.terms))
        exact_query = build_disjunction(build_phrase_query(TEXT, terms) for terms in variants)
        if not (phrase.words and self._has_terms(GRAMS)):
            return CompiledPattern(exact_query, None, variants)
        pattern = ApproximatePattern(phrase.words)
        if pattern.is_searchable:
            query = self._verifier.select_approximate_pages(pattern, exact_query)
            return CompiledPattern(exact_query, query, variants, approximate_pattern=pattern)
        is_short_word = len(pattern.key) < MIN_KEY_LENGTH and not pattern.key.isdigit()
        respaced = self._filter_indexed(
            iter_manuscript_variants(phrase.terms) if is_short_word else ()
        )
        query = build_disjunction(build_phrase_query(TEXT, terms) for terms in respaced)
        query = query and filter_query(query, build_term_query(NONEMPTY_FIELDS, HANDWRITING))
        return CompiledPattern(exact_query, query, variants, respaced)

    def _has_terms(self, field: str) -> bool:
        return self.view.searcher.doc_freq(NONEMPTY_FIELDS, field) > 0

    def _is_indexed(self, field: str, terms: Terms) -> bool:
        return all(self.view.searcher.doc_freq(field, term) for term in terms)

    def _filter_indexed(self, variants: Iterable[Terms]) -> list[Terms]:
        return [terms for terms in dict.fromkeys(variants) if self._is_indexed(TEXT, terms)]


def _split_operands(query: And | Not) -> tuple[list[QueryNode], list[QueryNode]]:
    """Return the required and the excluded operands."""
    operands = query.operands if isinstance(query, And) else (query,)
    return (
        [node for node in operands if not isinstance(node, Not)],
        [node.operand for node in operands if isinstance(node, Not)],
    )


def _build_conjunction(
    required: Sequence[Query | None], excluded: Sequence[Query | None]
) -> Query | None:
    if None in required:
        return None
    return Query.boolean_query(
        [(Occur.Must, query) for query in required if query]
        + [(Occur.MustNot, query) for query in excluded if query]
    )
