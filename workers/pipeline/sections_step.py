"""The `sections` step: identify a volume's texts and build its table of contents."""

from typing import TYPE_CHECKING, NamedTuple

from models.sections.contents import DetectedContents
from models.sections.layout import VolumePage
from models.sections.references import ReferenceSet, load_bundled_set
from workers.pipeline.step import PipelinePlan, VolumeContext, VolumeStep

if TYPE_CHECKING:
    from sqlalchemy import Connection


class SectionsInput(NamedTuple):
    pages: list[VolumePage]
    user_sets: list[ReferenceSet]


class SectionsStep(VolumeStep[SectionsInput, DetectedContents]):
    name = "sections"
    label = "Identify texts and sections"
    depends_on = ("ocr",)

    def get_version(self, plan: PipelinePlan) -> str:
        return f"sections 1; references {load_bundled_set().digest}"

    def load_input(self, connection: Connection, volume_id: str) -> SectionsInput:
        # Workers import this module too, and do not need SQLAlchemy.
        from store.sections.references import load_reference_sets
        from store.sections.writer import load_volume_pages

        return SectionsInput(
            load_volume_pages(connection, volume_id), load_reference_sets(connection)
        )

    def run(self, context: VolumeContext[SectionsInput]) -> DetectedContents:
        from models.sections.detection import detect_contents

        return detect_contents(*context.data)

    def save_output(self, connection: Connection, volume_id: str, output: DetectedContents) -> None:
        from store.sections.writer import save_detected_contents

        save_detected_contents(connection, volume_id, output)
