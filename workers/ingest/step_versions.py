"""The one place that decides which steps are pending, by comparing stored and current versions."""

import hashlib
from collections.abc import Collection, Sequence
from typing import Any

from msgspec import json

from models.registry import ModelArtifact, ModelRegistry
from store.pages import Page
from workers.ingest.volume_planner import VolumePlanner
from workers.pipeline.step import PageState, PageStep, PipelinePlan, VolumeStep
from workers.pipeline.steps import list_steps


class StepVersions:
    """The current version of every step, for one pass over one volume."""

    def __init__(
        self,
        requested_names: Collection[str],
        planner: VolumePlanner,
        classifier: ModelArtifact | None,
        registry: ModelRegistry,
    ) -> None:
        self._requested_names = frozenset(requested_names)
        self._planner, self._classifier, self._registry = planner, classifier, registry
        page_steps = [step for step in list_steps() if isinstance(step, PageStep)]
        self._inputs = {
            step.name: {*step.depends_on, *step.get_optional_inputs(self.pipeline_plan)}
            for step in page_steps
        }
        self._page_steps = _sort_by_inputs(page_steps, self._inputs)
        self._versions: dict[tuple[str, PageState], str] = {}

    @property
    def pipeline_plan(self) -> PipelinePlan:
        """Not cached: OCR is planned late if the first page without source text is found late."""
        plan = self._planner.plan
        return PipelinePlan(self._registry, plan.options, plan.ocr_plan, self._classifier)

    def get_pending_steps(self, page: Page, has_source_text: bool) -> dict[PageStep, str]:
        """Return the steps to run on `page`, in order, each with its current version."""
        pending: dict[PageStep, str] = {}
        for step in self._page_steps:
            pending_names = {pending_step.name for pending_step in pending}
            state = PageState(has_source_text, has_note=step.name in page.notes)
            if self._is_pending(step, page, state, pending_names):
                pending[step] = self.get_version(step, state)
        return pending

    def get_version(self, step: PageStep, state: PageState) -> str:
        if (key := (step.name, state)) not in self._versions:
            self._versions[key] = step.get_page_version(self.pipeline_plan, state)
        return self._versions[key]

    def needs_stored_text(self, steps: Collection[PageStep]) -> bool:
        """Return whether one of `steps` uses a page's text and none of them produces it."""
        uses_text = any(self._inputs[step.name] & {"ocr", "entities"} for step in steps)
        return uses_text and all(step.name != "ocr" for step in steps)

    def is_blocked(self, page: Page) -> bool:
        """Return whether every requested page step depends on one that never ran on `page`."""
        steps = [step for step in self._page_steps if step.name in self._requested_names]
        return bool(steps) and not any(page.steps.keys() >= {*step.depends_on} for step in steps)

    def list_volume_steps(self) -> list[VolumeStep[Any, Any]]:
        """Return those that were requested, or that ran before and depend on a requested step."""
        stored_versions = self._planner.plan.step_versions
        return [
            step
            for step in list_steps()
            if isinstance(step, VolumeStep)
            and (
                step.name in self._requested_names
                or (step.name in stored_versions and self._requested_names & {*step.depends_on})
            )
        ]

    def get_pending_version(self, step: VolumeStep[Any, Any], data: object) -> str | None:
        """Return the version of `step` for the input `data`, or None if that version has run."""
        input_hash = hashlib.sha256(json.encode(data, order="deterministic")).hexdigest()[:16]
        version = f"{step.get_version(self.pipeline_plan)}; input {input_hash}"
        return None if self._planner.plan.step_versions.get(step.name) == version else version

    def _is_pending(
        self, step: PageStep, page: Page, state: PageState, pending_names: set[str]
    ) -> bool:
        is_requested = step.name in self._requested_names
        if not all(name in page.steps or name in pending_names for name in step.depends_on):
            return False
        if pending_names.intersection(step.depends_on):
            # Its stored output is about to become invalid, so it runs even if not requested.
            return is_requested or step.name in page.steps or step.is_implied(self.pipeline_plan)
        if not is_requested:
            return False
        has_new_input = bool(pending_names & self._inputs[step.name])
        return has_new_input or page.steps.get(step.name) != self.get_version(step, state)


def _sort_by_inputs(steps: Sequence[PageStep], inputs: dict[str, set[str]]) -> list[PageStep]:
    """Keep the order of `steps`, except that each step follows its `inputs`."""
    remaining = {step.name: step for step in steps}
    ordered = []
    while remaining:
        ready_names = [name for name in remaining if inputs[name].isdisjoint(remaining)]
        if not ready_names:
            raise ValueError(f"The inputs of the steps {sorted(remaining)} form a cycle.")
        ordered.append(remaining.pop(ready_names[0]))
    return ordered
