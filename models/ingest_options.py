"""The options of an ingest and its estimated duration. Both are stored as JSON: keep every key."""

from msgspec import Struct
from msgspec.structs import asdict, replace

from models.page import Material


class ProcessingOptions(Struct, frozen=True, omit_defaults=True):
    """How to process a volume. A field that is None keeps its previous value, or is detected."""

    languages: tuple[str, ...] | None = None
    material: Material | None = None
    classifier: str | None = None
    reader: str | None = None
    """The name of an HTR model."""
    tagger: str | None = None
    max_size: int | None = None
    own_ocr: bool | None = None
    """Run OCR even on pages whose source provides text."""
    correct_spelling: bool | None = None

    def merge_over(self, previous: ProcessingOptions) -> ProcessingOptions:
        """Return `previous` with every field replaced that is not None in `self`."""
        overrides = {name: value for name, value in asdict(self).items() if value is not None}
        return replace(previous, **overrides)


class IngestOptions(Struct, frozen=True, omit_defaults=True):
    steps: tuple[str, ...] = ("classify", "ocr", "entities")
    """Step names. Stored options omit the default, so it must not grow with `PIPELINE_STEPS`."""
    choices: ProcessingOptions = ProcessingOptions()
    reprocess: bool = False
    public: bool | None = None
    """By default a new volume is public if its source is, and an existing one is unchanged."""
    allowed_hosts: tuple[str, ...] = ()
    """Non-public hosts that the operator passed on the command line."""
    sync: bool = False
    """Skip unchanged sources, and process each known one with its own stored options."""


class HostEstimate(Struct, frozen=True):
    """The remaining time on a host that is rate-limited or paused."""

    host: str
    pages: int
    seconds: int
    paused_seconds: int = 0


class IngestEstimate(Struct, frozen=True):
    seconds: int | None = None
    hosts: tuple[HostEstimate, ...] = ()
