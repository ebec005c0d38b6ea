"""The OCR accuracy metric that tests and benchmarks share."""

import re
import unicodedata
from collections import Counter


def count_searchable_words(text: str) -> Counter[str]:
    """Count words, ignoring case, diacritics and hyphenation, in which transcriptions differ."""
    text = unicodedata.normalize("NFKD", re.sub(r"[-¬⸗\u00ad]\s*\n\s*", "", text)).casefold()
    return Counter(re.findall(r"\w+", "".join(c for c in text if not unicodedata.combining(c))))


def compute_word_f1(actual: str, expected: str) -> float:
    """Return the bag-of-words F1 score, which measures how much of a page is searchable."""
    actual_words, expected_words = count_searchable_words(actual), count_searchable_words(expected)
    match_count = (actual_words & expected_words).total()
    return 2 * match_count / max(1, actual_words.total() + expected_words.total())
