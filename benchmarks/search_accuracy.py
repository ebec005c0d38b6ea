"""Measure the recall and precision of phrase search, from manuscript images to results.

    python -m benchmarks.search_accuracy CACHE_DIRECTORY GROUND_TRUTH_DIRECTORY...

Each image needs an ALTO or PAGE file of its name, and must come from a manuscript on which no model
was trained. Recognized pages are cached per model version. Phrases have three to six words:

- from the ground truth, with abbreviations expanded and words respelled as in shared/data/hours;
- from shared/data/hours, if three books agree on them.

A page is right if its ground truth has the phrase's search key. That is strict: a page that has the
phrase with an unlisted abbreviation or a scribal variant counts as wrong.
"""

import argparse
import random
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import msgspec

from app.context import AppContext
from app.services.search import search_corpus
from app.settings import Settings
from benchmarks.manuscript_corpus import add_manuscript, list_agreed_phrases, read_hours_books
from models.htr.recognizer import recognize_handwriting
from models.imaging.decoding import open_image
from models.page import PageText
from models.text.abbreviations import expand_abbreviation, get_likeliest_expansion
from models.text.normalization import normalize_term, tokenize_text
from models.text.search_key import get_text_key, get_word_key
from workers.pipeline.ocr.confidence import compute_mean_confidence
from workers.training.htr.ground_truth import find_ground_truth

PHRASES_PER_VOLUME = 200
IMAGE_SIZE = 2500


class EvaluationPage(msgspec.Struct):
    text: PageText
    truth: list[str]


def load_pages(
    context: AppContext, cache_directory: Path, paths: list[Path]
) -> dict[str, list[EvaluationPage]]:
    model, volumes = context.model_registry.get_model("reader", "medieval"), defaultdict(list)
    for file in find_ground_truth(paths):
        volume = file.image.parent.name
        cache_file = cache_directory / model.version / volume / f"{file.image.stem}.json"
        if not cache_file.exists():
            text = recognize_handwriting(open_image(file.image.read_bytes(), IMAGE_SIZE), model)
            truth = [line.text for line in file.read_page()[1].lines]
            cache_file.parent.mkdir(parents=True, exist_ok=True)
            cache_file.write_bytes(msgspec.json.encode(EvaluationPage(text, truth)))
        volumes[volume].append(msgspec.json.decode(cache_file.read_bytes(), type=EvaluationPage))
    return volumes


def normalize_truth(lines: list[str], spellings: dict[str, str]) -> list[str]:
    """Return the words of `lines` in normal spelling, joined over line ends where that is clear."""
    words: list[str] = []
    for line in lines:
        tokens = [(token, word) for word in line.split() for token in tokenize_text(word)]
        for index, (token, word) in enumerate(tokens):
            options = [get_likeliest_expansion(token, word), *expand_abbreviation(token, word)]
            term = next((term for term in options if get_word_key(term) in spellings), options[0])
            if index == 0 and words and len(key := get_word_key(words[-1] + term)) > 4:
                term = words.pop() + term if key in spellings else term
            words.append(spellings.get(get_word_key(term), term))
    return words


def print_scores(context: AppContext, name: str, cases: list[tuple[str, set]]) -> None:
    counts: Counter[str] = Counter()
    for phrase, expected in cases:
        for result in search_corpus(context, f'"{phrase}"', True, limit=100)["results"]:
            is_right = (result["title"], result["page"]) in expected
            counts["right" if is_right else "wrong"] += 1
            counts["exact"] += is_right and not result["approximate"]
        counts["expected"] += len(expected)
    recall, exact_recall = (counts[kind] / counts["expected"] for kind in ("right", "exact"))
    print(
        f"{name}: {len(cases)} phrases, {counts['expected']} occurrences; "
        f"found {recall:.1%} (exactly {exact_recall:.1%}); "
        f"{10 * counts['wrong'] / counts['right']:.2f} wrong pages for ten right ones"
    )


def main(context: AppContext, cache_directory: Path, paths: list[Path]) -> None:
    books, rng = read_hours_books(), random.Random(0)
    counts = Counter(
        normalize_term(token) for lines in books for line in lines for token in tokenize_text(line)
    )
    spellings = {
        get_word_key(term): term for term, count in counts.most_common()[::-1] if count > 4
    }
    truths = {}
    for title, pages in load_pages(context, cache_directory, paths).items():
        qualities = [compute_mean_confidence(*page.text.lines) ** 2 for page in pages]
        add_manuscript(context, title, [page.text for page in pages], qualities)
        for number, page in enumerate(pages, 1):
            truths[title, number] = normalize_truth(page.truth, spellings)
    keys = {page: get_text_key(" ".join(words)) for page, words in truths.items()}

    def build_case(phrase: str) -> tuple[str, set]:
        phrase_key = get_text_key(phrase)
        return phrase, {page for page, key in keys.items() if phrase_key in key}

    for title in dict.fromkeys(title for title, _ in truths):
        texts = [words for (volume, _), words in truths.items() if volume == title and words[6:]]
        cases = []
        for words in rng.choices(texts, list(map(len, texts)), k=PHRASES_PER_VOLUME):
            start = rng.randrange(len(words) - 5)
            cases.append(build_case(" ".join(words[start : start + rng.randint(3, 6)])))
        print_scores(context, title, cases)
    cases = [case for case in map(build_case, list_agreed_phrases(books)) if case[1]]
    print_scores(context, "Books of hours", rng.sample(cases, min(len(cases), 400)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure phrase search on manuscript images.")
    parser.add_argument("cache_directory", type=Path)
    parser.add_argument("ground_truth", type=Path, nargs="+")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        app_context = AppContext(Settings(data_dir=Path(directory)))
        main(app_context, arguments.cache_directory, arguments.ground_truth)
