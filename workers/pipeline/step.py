"""The `PipelineStep` extension point, and the values that steps receive and produce.

The server imports every step to compute versions. A step therefore imports NumPy, OpenCV and
LiteRT, which together take 90 MB, only inside `run`, which is called in a worker process.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from PIL.Image import Image

from models.ingest_options import ProcessingOptions
from models.page import Classification, PageContent, PageText, Size
from models.plan import OcrPlan, VolumePlan
from models.registry import ModelArtifact, ModelRegistry

if TYPE_CHECKING:
    from sqlalchemy import Connection


class PipelinePlan(Struct, frozen=True):
    """A volume's plan with its models resolved, as steps receive it."""

    registry: ModelRegistry
    options: ProcessingOptions = ProcessingOptions()
    ocr_plan: OcrPlan | None = None
    """Always set when the `ocr` step has to recognize a page."""
    classifier: ModelArtifact | None = None
    """Set if the `classify` step was requested."""


class PageState(NamedTuple):
    """The properties of a page on which a step's version may depend."""

    has_source_text: bool
    has_note: bool
    """The step left a note on the page when it last ran."""


class PageJob(Struct, frozen=True):
    """Everything that a worker needs to run `steps` on one page."""

    plan: PipelinePlan
    steps: tuple[PageStep, ...]
    canvas_size: Size
    image: bytes | None = None
    features: bytes | None = None
    """The page's backbone features, if they have already been computed."""
    classification: Classification | None = None
    """The stored class, unless this job is going to replace it."""
    content: PageContent | None = None
    """Text that was imported from the source or stored by an earlier ingest."""
    partial_text: PageText | None = None
    """The source's text of a small area, which replaces what is recognized there."""


class PageResult(Struct):
    """What the steps of one job produced. It is committed in one transaction."""

    features: bytes | None = None
    classification: Classification | None = None
    content: PageContent | None = None
    quality: float | None = None
    notes: dict[str, str | None] = {}
    """By step name: a message for users that says why the step's result is incomplete."""
    outputs: dict[str, Any] = {}
    """By step name: a value to pass to that step's `save_output`."""


@dataclass
class PageContext:
    """The state that the steps of one job share."""

    job: PageJob
    image: Image | None
    """The decoded image, which is present if any step of the job needs it."""
    result: PageResult = field(default_factory=PageResult)


class VolumeContext[Input](NamedTuple):
    plan: PipelinePlan
    data: Input
    """The value that `VolumeStep.load_input` returned."""


class PipelineStep(ABC):
    """A unit of processing that users select by name. Instances are pickled to workers."""

    name: ClassVar[str]
    """The name in `--steps`, and the key under which the step's version is stored."""
    label: ClassVar[str]
    """The text of the step's checkbox in the ingest form."""
    depends_on: ClassVar[tuple[str, ...]] = ()
    """The steps without whose output this one cannot run. It runs again whenever they do."""
    option_names: ClassVar[tuple[str, ...]] = ()
    """The fields of `ProcessingOptions` that reprocessing this step resets to None."""

    @abstractmethod
    def get_version(self, plan: PipelinePlan) -> str:
        """Return a string that changes whenever the same input could give another result.

        It is stored, and any changed byte makes the next ingest repeat the step everywhere.
        """

    def get_image_size(self, plan: PipelinePlan) -> int:
        """Return the longest image side that the step needs, in pixels, or 0 for no image."""
        return 0

    def reset_plan(self, plan: VolumePlan) -> VolumePlan:
        """Return `plan` without what was set or detected for this step, for `--reprocess`."""
        options = replace(plan.options, **dict.fromkeys(self.option_names))
        versions = {name: value for name, value in plan.step_versions.items() if name != self.name}
        return replace(plan, options=options, step_versions=versions)


class PageStep(PipelineStep):
    """A step that runs once per page."""

    @abstractmethod
    def run(self, context: PageContext) -> None:
        """Update `context.result`. This runs in a worker, without database or network access."""

    def get_optional_inputs(self, plan: PipelinePlan) -> tuple[str, ...]:
        """Return the steps whose output this one uses if there is any."""
        return ()

    def get_page_version(self, plan: PipelinePlan, state: PageState) -> str:
        """Return the version for a page in `state`, for steps whose version varies by page."""
        return self.get_version(plan)

    def is_implied(self, plan: PipelinePlan) -> bool:
        """Return whether the step must follow `depends_on` even if it was never requested."""
        return False

    def needs_image(self, job: PageJob) -> bool:
        """Return False if `job` already holds what the step would compute from the image."""
        return True

    def save_output(self, connection: Connection, page_id: int, output: Any) -> None:
        """Store `PageResult.outputs[name]`, in the transaction that commits the page."""
        raise NotImplementedError(f"Step {self.name!r} has an output but no save_output method.")


class VolumeStep[Input, Output](PipelineStep):
    """A step that runs once per volume, after all its pages, on stored results."""

    @abstractmethod
    def load_input(self, connection: Connection, volume_id: str) -> Input:
        """Read the input, which msgspec must be able to encode. A new value repeats the step."""

    @abstractmethod
    def run(self, context: VolumeContext[Input]) -> Output:
        """Compute the output. This runs in a worker, outside any transaction."""

    @abstractmethod
    def save_output(self, connection: Connection, volume_id: str, output: Output) -> None:
        """Store `output`, in the transaction that records the step's version."""
