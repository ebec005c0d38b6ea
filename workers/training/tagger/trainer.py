"""Train a tagger and write its model files."""

import string
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import keras
import msgspec

from models.entities.spans import Sentence
from models.entities.tagger import TAGGER_METADATA_FILE, TaggerMetadata, read_tagger_metadata
from models.entities.token_features import TokenFeaturizer
from models.entities.tokenizer import BREAK_TOKEN, normalize_token
from models.errors import BadInputError, LimitError
from models.registry import ModelArtifact
from workers.training.tagger.batches import BatchGenerator, TaggerCorpus
from workers.training.tagger.embeddings import build_hub_vectors, read_glove_vectors
from workers.training.tagger.keras_model import MAX_GUIDELINES, TaggerNetwork
from workers.training.tagger.training_loop import TaggerEpochResult, fit_tagger

_BASE_ALPHABET = BREAK_TOKEN + string.printable.strip() + "àâäçèéêëîïôöùûüßœÄÉÖÜ"
_MIN_CHARACTER_FREQUENCY = 1 / 20_000


@dataclass(frozen=True)
class TaggerTrainingConfig:
    epochs: int
    width: int
    """The number of units in each LSTM direction."""
    vector_size: int
    """The number of embedding dimensions taken from each Hugging Face model."""
    noise_rate: float
    languages: tuple[str, ...] = ()
    vectors: Path | None = None
    base: ModelArtifact | None = None
    """A tagger to fine-tune. Its embeddings and width are kept."""


def train_tagger_model(
    corpora: Sequence[TaggerCorpus],
    dev_sentences: Sequence[Sentence],
    config: TaggerTrainingConfig,
    model_directory: Path,
) -> Iterator[TaggerEpochResult]:
    """Yield after each training epoch, then write the tagger to `model_directory`."""
    if max(corpus.guideline for corpus in corpora) >= MAX_GUIDELINES:
        raise LimitError(
            f"At most {MAX_GUIDELINES - 1} corpora may use other annotation guidelines."
        )
    if not config.base and not any(spans for corpus in corpora for _, spans in corpus.sentences):
        raise BadInputError("The training data contains no entity annotations.")
    keras.utils.set_random_seed(0)
    if config.base:
        featurizer = TokenFeaturizer.read_file(config.base.directory)
        network = TaggerNetwork.read_weights(config.base.directory, featurizer)
    else:
        featurizer = _build_featurizer(corpora, config)
        network = TaggerNetwork(featurizer, config.width)
    batch_generator = BatchGenerator(corpora, config.noise_rate)
    learning_rate = 0.0005 if config.base else 0.003
    yield from fit_tagger(
        network,
        featurizer,
        batch_generator,
        dev_sentences,
        epochs=config.epochs,
        learning_rate=learning_rate,
    )
    featurizer.write_file(model_directory)
    network.write_files(model_directory)
    transitions = network.transitions.astype(float).round(3).tolist()
    inherited = (
        read_tagger_metadata(config.base.directory).supported_languages if config.base else ()
    )
    metadata = TaggerMetadata(config.languages, transitions, inherited, datetime.now(UTC))
    (model_directory / TAGGER_METADATA_FILE).write_bytes(msgspec.json.encode(metadata))


def _build_featurizer(
    corpora: Sequence[TaggerCorpus], config: TaggerTrainingConfig
) -> TokenFeaturizer:
    tokens = (token for corpus in corpora for words, _ in corpus.sentences for token in words)
    counts = Counter("".join(map(normalize_token, tokens)))
    frequent = "".join(
        character
        for character, count in counts.items()
        if count > _MIN_CHARACTER_FREQUENCY * counts.total()
    )
    alphabet = "".join(sorted({*_BASE_ALPHABET, *frequent, *frequent.lower()}))
    if config.vectors:
        return TokenFeaturizer(read_glove_vectors(config.vectors), alphabet)
    return TokenFeaturizer(build_hub_vectors(alphabet, config.vector_size), alphabet)
