"""Recognize print and typescript with the networks of Tesseract's language packs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import batched
from statistics import fmean

import numpy as np

from models.arrays import Floats
from models.ocr.decoding.beam_search import BeamSearchDecoder
from models.ocr.decoding.confusion_tables import has_long_s
from models.ocr.decoding.ctc import compute_frame_confidences, decode_best_path
from models.ocr.decoding.hypothesis_merging import merge_hypotheses
from models.ocr.decoding.language_model import load_language_model
from models.ocr.foreign_text import recognize_foreign_text
from models.ocr.layout.baselines import TracedLine, trace_baselines
from models.ocr.layout.line_detection import repair_rows
from models.ocr.layout.line_images import Enhancement, LineImage, extract_line_image
from models.ocr.layout.pale_ink import add_pale_ink
from models.ocr.layout.preprocessing import PreprocessedPage
from models.ocr.layout.rule_line_removal import remove_rule_lines
from models.ocr.orientation_and_script import uses_line_networks
from models.ocr.table_digits import restore_table_digits
from models.ocr.tesseract import adapter
from models.ocr.tesseract.language_packs import get_script
from models.ocr.tesseract.lstm_inference import load_network
from models.page import LINE_END_HYPHENS, Box, Line, Word
from models.text.blocks import assign_blocks

_LINES_PER_BATCH = 120
_MIN_CONFIDENCE = 10
_MIN_UNCONFIRMED_CONFIDENCE = 70
_MIN_FOREIGN_PROBABILITY = 0.88
_SHORT_NUMBER = re.compile(r"[0-9Oo]|[ivxIVX]{2}")
_MIN_FULL_LINE_WORDS = 4
_SECOND_PASS_WORD_CONFIDENCE, _MIN_SECOND_PASS_LINE_CONFIDENCE = 82, 20


@dataclass(frozen=True)
class _LinePrediction:
    traced_line: TracedLine
    line_image: LineImage
    language: str
    probabilities: Floats

    @property
    def log_confidence(self) -> float:
        return float(np.log(compute_frame_confidences(self.probabilities)).sum())

    @property
    def best_path_text(self) -> str:
        return decode_best_path(self.probabilities, load_network(self.language).alphabet)

    def decode_words(self, decoder: BeamSearchDecoder, prefix: str) -> list[Word]:
        spaces = self.probabilities[:, load_network(self.language).alphabet.index(" ")]
        spaces += self.line_image.estimate_missed_spaces(spaces)
        return [
            Word(
                token.text,
                self.traced_line.get_span_box(
                    *self.line_image.get_word_extent(token.start, token.end)
                ),
                round(100 * token.confidence),
            )
            for token in decoder.decode_words(self.probabilities, prefix)
        ]


@dataclass(frozen=True)
class _LineHypothesis:
    prediction: _LinePrediction
    words: list[Word]
    prefix: str
    """The start of the first word, if it was hyphenated on the previous line."""


def can_recognize_in_process(languages: Sequence[str]) -> bool:
    """If this is false, the caller must use Tesseract's own engine."""
    return adapter.can_find_rows() and uses_line_networks(languages)


def recognize_printed_lines(
    page: PreprocessedPage, languages: tuple[str, ...], enhancement: Enhancement
) -> tuple[list[Line], int]:
    """Return the lines in reading order, on `page`, and the number that no installed pack reads."""
    page = remove_rule_lines(page)
    rows = adapter.find_rows(page.ink)
    page = add_pale_ink(page)
    traced_lines = trace_baselines(
        repair_rows(rows, page.connected_components), page.connected_components
    )
    recognized: list[tuple[TracedLine, list[Word]]] = []
    for batch in batched(traced_lines, _LINES_PER_BATCH, strict=False):
        pack_predictions = [
            _predict_lines(page, batch, language, enhancement) for language in languages
        ]
        predictions = [
            max(candidates, key=lambda line: line.log_confidence)
            if candidates[1:]
            else candidates[0]
            for candidates in zip(*pack_predictions, strict=True)
        ]
        restore_long_s = has_long_s(" ".join(line.best_path_text for line in predictions))
        decoders = {
            language: _get_decoder(language, languages, restore_long_s) for language in languages
        }
        hypotheses = list(_decode_lines(predictions, decoders))
        for language, decoder in decoders.items():
            pack_hypotheses = [
                hypothesis
                for hypothesis in hypotheses
                if hypothesis.prediction.language == language
            ]
            _run_second_pass(page, pack_hypotheses, language, decoder, enhancement)
        recognized += (
            (each.prediction.traced_line, each.words) for each in hypotheses if each.words
        )
    recognize_spans = partial(_recognize_spans, page, enhancement)
    unread_count = recognize_foreign_text(page, recognized, languages, recognize_spans)
    lines = restore_table_digits([_build_line(*pair) for pair in recognized if pair[1]])
    # Outside a table, a lone ring is a hole or an ornament.
    return list(
        assign_blocks([line for line in lines if line.text not in ("O", "o")])
    ), unread_count


def _build_line(traced_line: TracedLine, words: Sequence[Word]) -> Line:
    box = Box.from_boxes(word.box for word in words)
    xs = np.linspace(box.x, box.right, 2 + box.width // (8 * box.height))
    ys = np.interp(xs, traced_line.columns, traced_line.baseline)
    baseline = tuple((round(x), round(y)) for x, y in zip(xs.tolist(), ys.tolist(), strict=True))
    return Line(tuple(words), box, baseline=baseline)


def _recognize_spans(
    page: PreprocessedPage, enhancement: Enhancement, spans: Sequence[TracedLine], language: str
) -> list[list[Word]]:
    """Recognize `spans` with another pack. Its vocabulary is loaded only for confident spans."""
    return [
        line.decode_words(_get_decoder(language, (language,), False), "")
        if np.exp(line.log_confidence / max(1, len(line.best_path_text))) > _MIN_FOREIGN_PROBABILITY
        else []
        for line in _predict_lines(page, spans, language, enhancement)
    ]


def _predict_lines(
    page: PreprocessedPage,
    traced_lines: Sequence[TracedLine],
    language: str,
    enhancement: Enhancement,
) -> list[_LinePrediction]:
    network = load_network(language)
    traced_lines = [line.fit_to_script(get_script(language)) for line in traced_lines]
    line_images = [
        extract_line_image(page, traced_line, network.height, enhancement)
        for traced_line in traced_lines
    ]
    outputs = network.predict_probabilities([line_image.pixels for line_image in line_images])
    return [
        _LinePrediction(traced_line, line_image, language, probabilities)
        for traced_line, line_image, probabilities in zip(
            traced_lines, line_images, outputs, strict=True
        )
    ]


def _decode_lines(
    predictions: Sequence[_LinePrediction], decoders: dict[str, BeamSearchDecoder]
) -> Iterator[_LineHypothesis]:
    prefix = ""
    for line in predictions:
        words = line.decode_words(decoders[line.language], prefix)
        if _is_text(words, line.traced_line.is_unconfirmed):
            yield _LineHypothesis(line, words, prefix)
            last = words[-1].text
            prefix = last[:-1] if last[-1] in LINE_END_HYPHENS and last[:-1].isalpha() else ""


def _run_second_pass(
    page: PreprocessedPage,
    hypotheses: Sequence[_LineHypothesis],
    language: str,
    decoder: BeamSearchDecoder,
    enhancement: Enhancement,
) -> None:
    """Recognize low-confidence words again and merge the results into `hypotheses`.

    The second pass uses smaller, bolder line images, on which the networks make different errors.
    """
    spans = [
        (hypothesis, span)
        for hypothesis in hypotheses
        if (span := _find_low_confidence_span(hypothesis.words))
    ]
    traced_lines = [
        hypothesis.prediction.traced_line.crop_to_words(hypothesis.words[span])
        for hypothesis, span in spans
    ]
    predictions = _predict_lines(page, traced_lines, language, enhancement.adjust_for_second_pass())
    for (hypothesis, span), line in zip(spans, predictions, strict=True):
        second_words = line.decode_words(decoder, "" if span.start else hypothesis.prefix)
        hypothesis.words[span] = merge_hypotheses(hypothesis.words[span], second_words)


def _find_low_confidence_span(words: Sequence[Word]) -> slice | None:
    """Return the span of the low-confidence words, with one word of context on each side."""
    indices = [
        index
        for index, word in enumerate(words)
        if word.confidence < _SECOND_PASS_WORD_CONFIDENCE and any(map(str.isalnum, word.text))
    ]
    if not indices or fmean(word.confidence for word in words) < _MIN_SECOND_PASS_LINE_CONFIDENCE:
        return None
    return slice(max(0, indices[0] - 1), indices[-1] + 2)


@lru_cache(maxsize=6)
def _get_decoder(
    language: str, languages: tuple[str, ...], restore_long_s: bool
) -> BeamSearchDecoder:
    return BeamSearchDecoder(
        load_network(language).alphabet, load_language_model(languages), restore_long_s
    )


def _is_text(words: Sequence[Word], is_unconfirmed: bool) -> bool:
    """Reject ornaments, hatching and stains, which decode as short low-confidence fragments."""
    confidences = [word.confidence for word in words if any(map(str.isalnum, word.text))]
    if is_unconfirmed and len(confidences) < _MIN_FULL_LINE_WORDS:
        letters = "".join(filter(str.isalnum, "".join(word.text for word in words)))
        if _SHORT_NUMBER.fullmatch(letters) and len(words) == 1:  # A page number or a table cell.
            return confidences[0] >= (_MIN_CONFIDENCE if letters in "0Oo" else 85)
        min_length = 2 if letters.isdigit() else 3
        return len(letters) >= min_length and fmean(confidences) >= _MIN_UNCONFIRMED_CONFIDENCE
    if is_unconfirmed:
        return fmean(confidences) >= 50
    return max(confidences, default=0) >= _MIN_CONFIDENCE
