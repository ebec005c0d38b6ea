"""Detect missing annotations in corpora, so that they are not used as negative examples."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from models.entities.spans import ENTITY_TYPES, Sentence
from models.page import EntityType

_MIN_TYPE_FRACTION = 0.005
_MISSED_NAME_THRESHOLD = 3


def find_unlabelled_types(corpora: Sequence[Sequence[Sentence]]) -> list[set[EntityType]]:
    """Return, per corpus, the entity types that it almost never labels but another corpus does."""
    counts = [Counter(span.type for _, spans in corpus for span in spans) for corpus in corpora]
    labelled = [
        {t for t in ENTITY_TYPES if type_counts[t] > _MIN_TYPE_FRACTION * type_counts.total()}
        for type_counts in counts
    ]
    all_types = {type for types in labelled for type in types}
    return [all_types - types if types else set() for types in labelled]


def drop_unlabelled_sections(corpora: Sequence[Sequence[Sentence]]) -> list[list[Sentence]]:
    """Remove runs of sentences that have no spans but contain several known names.

    For example, half of NewsEye's German development set was never labelled.
    """
    name_counts, token_counts = Counter[str](), Counter[str]()
    for corpus in corpora:
        for tokens, spans in corpus:
            if spans:
                token_counts.update(tokens)
                name_counts.update(
                    token for span in spans for token in tokens[span.start : span.end]
                )
    known_names = {
        word
        for word, count in name_counts.items()
        if len(word) > 3 and word.istitle() and count >= max(3, 0.9 * token_counts[word])
    }
    filtered: list[list[Sentence]] = []
    for corpus in corpora:
        filtered.append([])
        for is_labelled, group in groupby(corpus, lambda sentence: bool(sentence.spans)):
            section = list(group)
            names = known_names.intersection(token for tokens, _ in section for token in tokens)
            if is_labelled or len(names) < _MISSED_NAME_THRESHOLD:
                filtered[-1] += section
    return filtered
