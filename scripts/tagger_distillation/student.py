"""The student: `TaggerNetwork` in PyTorch, with trainable word vectors."""

import time
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from models.entities.spans import TAGS
from models.entities.token_features import (
    CASING_COUNT,
    VECTORS_PER_VOCABULARY,
    WORD_LENGTH,
    TokenFeaturizer,
)
from scripts.tagger_distillation.shards import PiecePosition, Shard

WIDTH = 144
DEPTH = 2
_WINDOW_SIZE = 64
_BATCH_SIZE = 384
_MAX_QUANTIZED_VALUE = 6
# The IOBES prefix that each piece of a split token gets, for the prefixes B, I, E and S.
_PIECE_PREFIXES = {
    PiecePosition.WHOLE: "BIES",
    PiecePosition.FIRST: "BIIB",
    PiecePosition.MIDDLE: "IIII",
    PiecePosition.LAST: "IIEE",
}


class Student(nn.Module):
    def __init__(self, featurizer: TokenFeaturizer) -> None:
        super().__init__()
        vectors = featurizer.vectors
        self._scale = vectors.scale
        self._vector_count = VECTORS_PER_VOCABULARY * len(vectors.vocabularies)
        self.table = nn.Parameter(torch.tensor(np.pad(vectors.quantized, ((1, 0), (0, 0)))).float())
        self.word = nn.Linear(self._vector_count * self.table.shape[1], WIDTH * 3 // 2)
        self.characters = nn.Embedding(len(featurizer.alphabet) + 2, 24)
        self.convolution = nn.Linear(3 * 24, 48)
        self.shape = nn.Linear((1 + 2 * len(vectors.vocabularies)) * CASING_COUNT, 16)
        self.lstm = nn.LSTM(
            WIDTH * 3 // 2 + 48 + 16,
            WIDTH,
            DEPTH,
            batch_first=True,
            dropout=0.2,
            bidirectional=True,
        )
        self.hidden = nn.Linear(2 * WIDTH, WIDTH)
        self.output = nn.Linear(WIDTH, len(TAGS))

    def forward(self, encoded: Tensor) -> Tensor:
        """Return tag scores for windows of rows of `TokenFeaturizer.encode_tokens`."""
        characters, pieces, shape = encoded.long().tensor_split(
            [WORD_LENGTH, WORD_LENGTH + self._vector_count], dim=-1
        )
        vectors = functional.embedding(pieces, self.table, padding_idx=0)
        # A straight-through estimator, so that the network sees the integers that are shipped.
        vectors = (vectors + (vectors.round() - vectors).detach()) * self._scale
        vectors = self._apply_dropout(self._apply_dropout(vectors, 0.2, 0), 0.15, 1)
        word = self._apply_dropout(self.word(vectors.flatten(2)).relu(), 0.08, 1)
        embedded = self.characters(characters)
        trigrams = torch.cat(
            [embedded[:, :, :-2], embedded[:, :, 1:-1], embedded[:, :, 2:]], dim=-1
        )
        token = torch.cat([word, self.convolution(trigrams).amax(dim=2)], dim=-1)
        casing = self.shape(functional.one_hot(shape, CASING_COUNT).flatten(2).float())
        context, _ = self.lstm(torch.cat([self._apply_dropout(token, 0.15, 0), casing], dim=-1))
        return self.output(self.hidden(self._apply_dropout(context, 0.15, 0)).relu())

    def fit(self, shards: Sequence[Shard], probabilities: Sequence[Tensor], seconds: float) -> None:
        """Minimize the cross-entropy with the teacher's `probabilities`, for `seconds`."""
        device = self.table.device
        features = torch.cat([torch.tensor(shard.features, device=device) for shard in shards])
        targets, offsets, parts = torch.cat(list(probabilities)), np.zeros(3, np.int32), []
        for shard in shards:
            parts.append(torch.tensor(shard.examples + offsets, device=device))
            offsets[:2] += len(shard.features), len(shard.subwords.token_starts)
        examples, transforms = torch.cat(parts), _build_piece_transforms().to(device)
        dense = [parameter for parameter in self.parameters() if parameter is not self.table]
        optimizer = torch.optim.AdamW(
            [{"params": dense}, {"params": [self.table], "weight_decay": 0, "eps": 1e-9}],
            betas=(0.9, 0.99),
            weight_decay=0.05,
            fused=True,
        )
        self.train()
        start_time, step = time.monotonic(), 0
        while (progress := (time.monotonic() - start_time) / seconds) < 1:
            factor = min((step + 1) / 100, 1.5 * (1 - progress), 1)
            for group, rate in zip(optimizer.param_groups, (0.003, 0.015), strict=True):
                group["lr"] = rate * factor
            starts = torch.randint(len(examples) - _WINDOW_SIZE, (_BATCH_SIZE, 1), device=device)
            batch = examples[starts + torch.arange(_WINDOW_SIZE, device=device)].long()
            rows, originals, positions = batch.unbind(dim=-1)
            expected = (targets[originals].float()[..., None] * transforms[positions]).sum(dim=2)
            scores = self(features[rows])
            loss = functional.cross_entropy(scores.flatten(0, 1), expected.flatten(0, 1))
            loss.backward()
            nn.utils.clip_grad_norm_(dense, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            self.table.data.clamp_(-_MAX_QUANTIZED_VALUE, _MAX_QUANTIZED_VALUE)
            if step % 1000 == 0:
                print(f"Student step {step}: loss {loss.item():.4f}")
            step += 1
        print(f"The student saw {step * _BATCH_SIZE * _WINDOW_SIZE} tokens of {len(examples)}.")
        self.eval()

    def export_weights(self) -> dict[str, NDArray[np.float16]]:
        """Return the weights in Keras's layout, by the role of their layer."""
        weights = {"characters": self.characters.weight / 8}
        for name in ("word", "convolution", "shape", "hidden", "output"):
            layer = getattr(self, name)
            weights |= {f"{name}_kernel": layer.weight.T, f"{name}_bias": layer.bias}
        for index, (kernel, recurrent, bias, recurrent_bias) in enumerate(self.lstm.all_weights):
            weights[f"lstm{index}_kernel"] = kernel.T
            weights[f"lstm{index}_recurrent_kernel"] = recurrent.T
            weights[f"lstm{index}_bias"] = bias + recurrent_bias
        return {name: tensor.detach().half().cpu().numpy() for name, tensor in weights.items()}

    def _apply_dropout(self, values: Tensor, rate: float, shared_axis_count: int) -> Tensor:
        """Drop single values, or with `shared_axis_count` 1, whole vectors along the last axis."""
        if not shared_axis_count:
            return functional.dropout(values, rate, self.training)
        return values * functional.dropout(torch.ones_like(values[..., :1]), rate, self.training)


def _build_piece_transforms() -> Tensor:
    """Return (position, original tag, piece tag) matrices for tokens that OCR errors split."""
    transforms = torch.zeros(len(PiecePosition), len(TAGS), len(TAGS))
    for position, prefixes in _PIECE_PREFIXES.items():
        for index, tag in enumerate(TAGS):
            piece_tag = prefixes["BIES".index(tag[0])] + tag[1:] if index else tag
            transforms[position, index, TAGS.index(piece_tag)] = 1
    return transforms
