"""The teacher: XLM-RoBERTa, fine-tuned on the labelled corpora."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import AutoModel

from models.entities.spans import TAGS
from scripts.tagger_distillation.shards import SubwordStream

_WINDOW_SIZE = 190
_MARGIN = 16
_BATCH_SIZE = 32
_INFERENCE_BATCH_SIZE = 512
_START_ID, _END_ID = 0, 2


class Teacher(nn.Module):
    def __init__(self, pretrained: str, guideline_count: int) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(pretrained, add_pooling_layer=False)
        self.head = nn.Linear(self.encoder.config.hidden_size, guideline_count * len(TAGS))
        nn.init.zeros_(self.head.weight)

    def forward(self, windows: Tensor, guidelines: Tensor | None = None) -> Tensor:
        """Return tag scores. Each other guideline adds its own scores to those of guideline 0."""
        ids = nn.functional.pad(
            nn.functional.pad(windows, (1, 0), value=_START_ID), (0, 1), value=_END_ID
        )
        with torch.autocast(ids.device.type, torch.bfloat16, enabled=ids.is_cuda):
            hidden = self.encoder(input_ids=ids).last_hidden_state[:, 1:-1]
        scores = self.head(hidden.float()).unflatten(-1, (-1, len(TAGS)))
        if guidelines is None:
            return scores[:, :, 0]
        selected = nn.functional.one_hot(guidelines, scores.shape[2]).float()
        selected[..., 0] = 1
        return (scores * selected[..., None]).sum(dim=2)

    def fit(
        self, stream: SubwordStream, tag_weights: NDArray[np.float32], guidelines: NDArray[np.int32]
    ) -> None:
        """Make one pass over `stream`, with a loss on the first subword of each token."""
        device = self.head.weight.device
        ids = torch.tensor(stream.ids, device=device).long()
        starts = torch.tensor(stream.token_starts, device=device)
        weights = torch.zeros(len(ids), len(TAGS), device=device)
        weights[starts] = torch.tensor(tag_weights, device=device)
        sources = torch.zeros_like(ids)
        sources[starts] = torch.tensor(guidelines, device=device).long()
        windows = torch.arange(len(ids), device=device).unfold(0, _WINDOW_SIZE, _WINDOW_SIZE)
        batches = windows[torch.randperm(len(windows), device=device)].split(_BATCH_SIZE)
        optimizer = torch.optim.AdamW(
            [{"params": self.encoder.parameters()}, {"params": self.head.parameters(), "lr": 1e-3}],
            lr=3e-5,
            betas=(0.9, 0.98),
            fused=True,
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / 50, 1.1 * (1 - step / len(batches)), 1)
        )
        self.train()
        for step, batch in enumerate(batches):
            probabilities = self(ids[batch], sources[batch]).softmax(dim=-1)
            is_labelled = weights[batch].sum(dim=-1) > 0
            losses = -((probabilities * weights[batch]).sum(dim=-1) + 1e-9).log() * is_labelled
            loss = losses.sum() / is_labelled.sum()
            loss.backward()
            nn.utils.clip_grad_norm_(self.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            if step % 100 == 0:
                print(f"Teacher step {step} of {len(batches)}: loss {loss.item():.4f}")
        self.eval()
        if device.type == "cuda":
            self.encoder.bfloat16()

    @torch.no_grad()
    def predict_probabilities(self, stream: SubwordStream) -> Tensor:
        """Return the tag probabilities of each token, from overlapping windows."""
        device, stride = self.head.weight.device, _WINDOW_SIZE - 2 * _MARGIN
        padded = np.pad(stream.ids, (_MARGIN, stride + _MARGIN), constant_values=_END_ID)
        windows = torch.tensor(padded, device=device).long().unfold(0, _WINDOW_SIZE, stride)
        probabilities = [
            self(batch)[:, _MARGIN:-_MARGIN].softmax(dim=-1).half().flatten(0, 1)
            for batch in windows.split(_INFERENCE_BATCH_SIZE)
        ]
        return torch.cat(probabilities)[torch.tensor(stream.token_starts, device=device)]
