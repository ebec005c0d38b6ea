"""Word embeddings for a new tagger, from Hugging Face models or from a GloVe file."""

import json
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors import safe_open

from models.entities.token_features import WordVectors
from models.errors import BadInputError, SetupError

# The vocabularies contain different whole words. For unseen names, a few dimensions from each
# model are more informative than all 768 from one.
HUB_MODELS = (
    "distilbert/distilbert-base-multilingual-cased",
    "FacebookAI/xlm-roberta-base",
    "FacebookAI/roberta-base",
    "google-bert/bert-base-uncased",
)
_HUB_QUANTIZATION_STEP = 0.8
"""In standard deviations. It adds 5% noise and compresses to under 3 bits per value."""
_GLOVE_QUANTIZATION_STEP = 0.1
_DECIMAL = re.compile(r"-?\d*\.\d+(e-?\d+)?")
_INPUT_STD = 0.5
"""The standard deviation of the embeddings that the network receives."""


def build_hub_vectors(alphabet: Collection[str], size: int) -> WordVectors:
    """Return embeddings of the subwords within `alphabet`, reduced to `size` dimensions by PCA."""
    letters = {" ", *alphabet}
    vocabularies, tables = [], []
    for name in HUB_MODELS:
        pieces = _read_vocabulary(_download_hub_file(name, "tokenizer.json"))
        rows = {piece: row for piece, row in pieces.items() if letters.issuperset(piece)}
        with safe_open(_download_hub_file(name, "model.safetensors"), "np") as weights:
            keys = weights.keys()
            key = next(key for key in keys if key.endswith("word_embeddings.weight"))
            table = weights.get_tensor(key)[list(rows.values())]
        table -= table.mean(axis=0)
        table /= np.linalg.norm(table, axis=1, keepdims=True)
        _, components = np.linalg.eigh(table.T @ table)
        vocabularies.append(list(rows))
        tables.append(_quantize_vectors(table @ components[:, -size:], _HUB_QUANTIZATION_STEP))
    return WordVectors(vocabularies, np.concatenate(tables), _HUB_QUANTIZATION_STEP * _INPUT_STD)


def read_glove_vectors(file: Path) -> WordVectors:
    """Read one word and its vector per line, skipping an optional word2vec header line."""
    rows: dict[str, NDArray[np.float32]] = {}
    size = 0
    try:
        with file.open(encoding="utf-8-sig") as lines:
            for line_number, line in enumerate(lines, 1):
                fields = line.split()
                if not fields or (not size and len(fields) == 2 and "".join(fields).isdigit()):
                    continue
                size = size or len(fields) - 1
                vector = np.array(fields[-size:], np.float32)
                too_many = len(fields) > size + 1 and _DECIMAL.fullmatch(fields[-size - 1])
                too_few = len(fields) < size + (not line[0].isspace())
                if too_many or too_few or not size or not np.isfinite(vector).all():
                    raise BadInputError(f"{file}, line {line_number}: expected {size} numbers.")
                # The largest GloVe file has a few words that contain spaces; skip them.
                if len(fields) == size + 1:
                    rows.setdefault(f" {fields[0]}", vector)
    except ValueError as error:
        raise BadInputError(f"{file} is not a UTF-8 file of word vectors: {error}.") from error
    if not rows:
        raise BadInputError(f"{file} contains no word vectors.")
    table = np.stack(list(rows.values()))
    return WordVectors(
        [list(rows)],
        _quantize_vectors(table, _GLOVE_QUANTIZATION_STEP),
        _GLOVE_QUANTIZATION_STEP * _INPUT_STD,
    )


def _quantize_vectors(table: NDArray[np.float32], step: float) -> NDArray[np.int8]:
    return np.asarray(np.rint(table / (step * (table.std() or 1))).clip(-127, 127), np.int8)


def _download_hub_file(model: str, file: str) -> Path:
    try:
        return Path(hf_hub_download(model, file))
    except OSError as error:
        raise SetupError(
            f"The word vectors of {model} could not be downloaded from Hugging Face. Check the "
            "network connection, pass a GloVe file with --vectors, or fine-tune an existing "
            "tagger with --from."
        ) from error


def _read_vocabulary(tokenizer: Path) -> dict[str, int]:
    """Map each subword to its embedding row. Word-initial subwords start with a space."""
    vocabulary = json.loads(tokenizer.read_bytes())["model"]["vocab"]
    if isinstance(vocabulary, list):  # SentencePiece
        return {piece.replace("▁", " "): row for row, (piece, _) in enumerate(vocabulary)}
    if "##s" in vocabulary:  # WordPiece
        return {f" {piece}".removeprefix(" ##"): row for piece, row in vocabulary.items() if piece}
    # Byte-level BPE, in which only ASCII characters are stored unchanged.
    spaced = {piece.replace("Ġ", " "): row for piece, row in vocabulary.items()}
    return {piece: row for piece, row in spaced.items() if piece.isascii()}
