"""Fine-tune the teacher, label the pool with it, and train the student. Needs a GPU.

python -m scripts.tagger_distillation.train CORPUS POOL LEXICON OUTPUT
"""

import argparse
import bz2
import multiprocessing
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer

from models.entities.spans import ENTITY_TYPES, TAGS, Sentence, decode_tags
from models.entities.token_features import TokenFeaturizer
from models.entities.tokenizer import BREAK_TOKEN, get_sentence_separator, tokenize_text
from scripts.tagger_distillation.shards import Shard, SubwordStream, build_shard, encode_subwords
from scripts.tagger_distillation.student import DEPTH, WIDTH, Student
from scripts.tagger_distillation.teacher import Teacher
from workers.training.tagger.batches import BatchGenerator, TaggerCorpus
from workers.training.tagger.conll import read_labelled_sentences
from workers.training.tagger.metrics import evaluate_spans

_ADDED_CHARACTERS = "áíóúñÁÑÈÀ¿¡æ§£"
_SHARD_CHARACTERS = 3_000_000
_NOISE_RATE = 0.4


@dataclass(frozen=True)
class _WorkerState:
    generator: BatchGenerator
    tokenizer: Tokenizer
    featurizer: TokenFeaturizer


_state: _WorkerState
"""Inherited by the forked workers."""


def _encode_teacher_epoch(seed: int) -> tuple[list[str], np.ndarray, np.ndarray]:
    _state.generator.set_seed(seed)
    return _state.generator.build_token_stream(min_tokens=1)


def _build_labelled_shard(seed: int) -> Shard:
    """Return an augmented epoch of the labelled corpora, in which many names are replaced."""
    tokens = _encode_teacher_epoch(seed)[0]
    return build_shard(
        tokens, _state.tokenizer, _state.featurizer, copy_count=2, is_latin=False, seed=seed
    )


def _build_pool_shard(name: str, text: str, seed: int) -> Shard:
    paragraphs = filter(None, map(str.strip, text.replace("\t", "\n").split("\n")))
    tokens = tokenize_text("".join(p + get_sentence_separator(p) for p in paragraphs))
    return build_shard(
        tokens,
        _state.tokenizer,
        _state.featurizer,
        copy_count=2 if "eltec" in name or "frus" in name else 4,
        is_latin=name.startswith("lat"),
        seed=seed,
    )


def _read_pool(directory: Path) -> list[tuple[str, str, int]]:
    texts = {file.name: bz2.decompress(file.read_bytes()).decode() for file in directory.iterdir()}
    return [
        (name, text[start : start + _SHARD_CHARACTERS], start)
        for name, text in sorted(texts.items())
        for start in range(0, len(text), _SHARD_CHARACTERS)
    ]


def _print_dev_scores(directory: Path, teacher: Teacher, student: Student | None) -> None:
    """Print the overlap F1 of the most probable tags, without Viterbi decoding."""
    for file in sorted(directory.iterdir()):
        sentences = read_labelled_sentences(file)
        words = [word for sentence in sentences for word in (*sentence.tokens, BREAK_TOKEN)]
        pieces = [tokenize_text(word) or ["-"] for word in words]
        tokens = [token for word in pieces for token in word]
        if student:
            encoded = torch.tensor(_state.featurizer.encode_tokens(tokens[:60_000]))
            with torch.no_grad():
                scores = student(encoded.to(student.table.device)[None])[0]
        else:
            scores = teacher.predict_probabilities(encode_subwords(tokens, _state.tokenizer))
        best = np.pad(scores.argmax(dim=-1).cpu().numpy(), (0, len(tokens) - len(scores)))
        tags = iter(best[np.cumsum([0, *map(len, pieces)])[:-1]])
        predicted = [
            Sentence(words, decode_tags([TAGS[next(tags)] for _ in range(len(words) + 1)][:-1]))
            for words, _ in sentences
        ]
        f1 = evaluate_spans(sentences, predicted, ENTITY_TYPES[:3], strict=False).f1
        print(f"{'Student' if student else 'Teacher'} on {file.stem}: overlap F1 {f1:.3f}")


def main() -> None:
    global _state
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "pool", "lexicon", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument(
        "--teacher", type=Path, required=True, help="A Hugging Face model directory."
    )
    parser.add_argument("--teacher-epochs", type=int, default=3)
    parser.add_argument("--labelled-epochs", type=int, default=6)
    parser.add_argument("--student-seconds", type=float, default=90)
    options = parser.parse_args()
    start_time = time.monotonic()

    corpora = [
        TaggerCorpus(read_labelled_sentences(file), index if part == "also" else 0)
        for part in ("train", "also")
        for index, file in enumerate(sorted((options.corpus / part).iterdir()), 1)
    ]
    base = TokenFeaturizer.read_file(options.lexicon)
    featurizer = TokenFeaturizer(
        base.vectors, "".join(sorted({*base.alphabet, *_ADDED_CHARACTERS}))
    )
    tokenizer = Tokenizer.from_file(str(options.teacher / "tokenizer.json"))
    _state = _WorkerState(BatchGenerator(corpora, _NOISE_RATE), tokenizer, featurizer)

    with multiprocessing.get_context("fork").Pool(max(1, multiprocessing.cpu_count() - 3)) as pool:
        epochs = pool.map_async(_encode_teacher_epoch, range(options.teacher_epochs))
        labelled = pool.map_async(_build_labelled_shard, range(100, 100 + options.labelled_epochs))
        unlabelled = pool.starmap_async(_build_pool_shard, _read_pool(options.pool), chunksize=1)
        torch.manual_seed(0)
        torch.set_float32_matmul_precision("high")
        device = "cuda" if torch.cuda.is_available() else "cpu"
        teacher = Teacher(str(options.teacher), corpora[-1].guideline + 1).to(device)
        token_lists, tag_weights, guidelines = zip(*epochs.get(), strict=True)
        tokens = [token for epoch in token_lists for token in epoch]
        stream: SubwordStream = encode_subwords(tokens, tokenizer)
        print(f"Prepared {len(tokens)} labelled tokens after {time.monotonic() - start_time:.0f} s")
        teacher.fit(stream, np.concatenate(tag_weights), np.concatenate(guidelines))
        _print_dev_scores(options.corpus / "dev", teacher, None)
        shards = labelled.get() + unlabelled.get()
    print(f"Trained the teacher after {time.monotonic() - start_time:.0f} s")
    probabilities = [teacher.predict_probabilities(shard.subwords) for shard in shards]
    token_count = sum(map(len, probabilities))
    print(f"Labelled {token_count} tokens after {time.monotonic() - start_time:.0f} s")

    student = Student(featurizer).to(device)
    student.fit(shards, probabilities, options.student_seconds)
    quantized = student.table.detach()[1:].round().to(torch.int8).cpu().numpy()
    vectors = replace(featurizer.vectors, quantized=quantized)
    TokenFeaturizer(vectors, featurizer.alphabet).write_file(options.output)
    np.savez(options.output / "student.npz", width=WIDTH, depth=DEPTH, **student.export_weights())
    _print_dev_scores(options.corpus / "dev", teacher, student)


if __name__ == "__main__":
    main()
