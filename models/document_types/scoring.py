"""Score each characteristic on a page, from 0 to 1."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median

from PIL import Image
from rapidfuzz import fuzz, process

from models.document_types import image_features, schema
from models.document_types.schema import Characteristic, RegionCharacteristic
from models.page import Box, PageContent, PageText, Word

_MM_PER_POINT = 25.4 / 72


@dataclass(frozen=True)
class DocumentPage:
    image: Image.Image
    content: PageContent | None
    logos: Mapping[str, Image.Image]
    """Logo images by the `image` field of their characteristic."""
    get_class_scores: Callable[[str], Mapping[str, float]]
    """Maps a classifier name to its score for each class."""


def score_characteristics(
    characteristics: Mapping[str, Characteristic], page: DocumentPage
) -> dict[str, float]:
    """Return the scores by name, omitting text characteristics if `page.content` is `None`."""
    scores = {
        name: _score_characteristic(characteristic, page)
        for name, characteristic in characteristics.items()
    }
    return {name: score for name, score in scores.items() if score is not None}


def _score_characteristic(characteristic: Characteristic, page: DocumentPage) -> float | None:
    match characteristic:
        case schema.ClassifierCharacteristic():
            return page.get_class_scores(characteristic.classifier).get(characteristic.label, 0.0)
        case schema.LogoCharacteristic():
            correlation = image_features.match_logo(
                page.image, characteristic, page.logos[characteristic.image]
            )
            return _rescale_clamped(correlation, 0.5, 0.8)
        case schema.BarcodeCharacteristic():
            codes = image_features.read_barcodes(page.image, characteristic)
            return float(any(re.search(characteristic.pattern, code) for code in codes))
        case schema.ColourCharacteristic():
            return _score_range(
                image_features.measure_colour_fraction(page.image, characteristic),
                *characteristic.between,
            )
        case schema.InkCharacteristic():
            return _score_range(
                image_features.measure_ink_fraction(page.image, characteristic),
                *characteristic.between,
            )
    if page.content is None:
        return None
    text = page.content.text
    match characteristic:
        case schema.KeywordCharacteristic():
            return _score_keyword(characteristic, text)
        case schema.PatternCharacteristic():
            lines = (
                _select_words_in_region(characteristic, text, line.words) for line in text.lines
            )
            plain = "\n".join(" ".join(word.text for word in line) for line in lines if line)
            pattern, plain = (
                unicodedata.normalize("NFC", value) for value in (characteristic.pattern, plain)
            )
            return float(re.search(pattern, plain, re.MULTILINE) is not None)
        case schema.TypeSizeCharacteristic():
            return _score_type_size(characteristic, text)
        case schema.EntityCharacteristic():
            words = text.words
            confidences = [
                mention.confidence / 100
                for mention in page.content.mentions
                if mention.type == characteristic.type
                and _is_in_region(characteristic, text, words[mention.start].box)
            ]
            return max(confidences, default=0.0) if page.content.tagger else None


def _score_keyword(characteristic: schema.KeywordCharacteristic, text: PageText) -> float:
    """Score the best fuzzy match. One wrong character in eight scores 0.5."""
    words = text.words
    region_words = (
        run
        for run in text.get_running_words()
        if _is_in_region(characteristic, text, words[run.start].box)
    )
    tokens = _split_tokens(" ".join(run.text for run in region_words))
    best = 0.0
    for phrase in map(_split_tokens, characteristic.words):
        windows = [" ".join(tokens[index : index + len(phrase)]) for index in range(len(tokens))]
        if match := process.extractOne(" ".join(phrase), windows, scorer=fuzz.ratio):
            best = max(best, match[1])
    return _rescale_clamped(best, 75, 100)


def _split_tokens(text: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())


def _score_type_size(characteristic: schema.TypeSizeCharacteristic, text: PageText) -> float:
    """Estimate the type size from each line's tallest word, which spans ascender to descender."""
    lines = (_select_words_in_region(characteristic, text, line.words) for line in text.lines)
    heights = [max(word.box.height for word in line) for line in lines for _ in line]
    if not heights:
        return 0.0
    points = median(heights) / text.size.height * characteristic.page_height_mm / _MM_PER_POINT
    return float(0.5 ** (((points - characteristic.points) / characteristic.tolerance) ** 2))


def _select_words_in_region(
    characteristic: RegionCharacteristic, text: PageText, words: tuple[Word, ...]
) -> list[Word]:
    return [word for word in words if _is_in_region(characteristic, text, word.box)]


def _is_in_region(characteristic: RegionCharacteristic, text: PageText, box: Box) -> bool:
    left, top, right, bottom = characteristic.region_edges
    x, y = (box.x + box.width / 2) / text.size.width, (box.y + box.height / 2) / text.size.height
    return left <= x <= right and top <= y <= bottom


def _score_range(fraction: float, minimum: float, maximum: float) -> float:
    """Return 1 within the range, falling linearly to 0 at `minimum / 2` and `2 * maximum`."""
    if fraction < minimum:
        return _rescale_clamped(fraction, minimum / 2, minimum)
    return 1 - _rescale_clamped(fraction, maximum, 2 * maximum + 0.001)


def _rescale_clamped(value: float, low: float, high: float) -> float:
    return min(1.0, max(0.0, (value - low) / (high - low)))
