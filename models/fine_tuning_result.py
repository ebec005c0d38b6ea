"""The outcome of fine-tuning an HTR model, which the API returns as it is."""

from msgspec import Struct


class FineTuningResult(Struct, frozen=True):
    reader: str
    saved: bool
    message: str
    before: float | None = None
    """The character accuracy of the base model on the held-out lines."""
    after: float | None = None
