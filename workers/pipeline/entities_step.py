"""The `entities` step: named entity recognition, then optional spelling correction."""

from models.saints import SAINTS_VERSION
from workers.pipeline.step import PageContext, PageStep, PipelinePlan


class EntityTaggingStep(PageStep):
    name = "entities"
    label = "Find names"
    depends_on = ("ocr",)
    option_names = ("tagger",)

    def get_version(self, plan: PipelinePlan) -> str:
        """List every tagger unless one was named, since each page's language then selects one."""
        tagger = plan.options.tagger
        names = [tagger] if tagger else plan.registry.list_model_names("tagger")
        taggers = (str(plan.registry.get_model("tagger", name)) for name in names)
        return ", ".join([*taggers, SAINTS_VERSION])

    def is_implied(self, plan: PipelinePlan) -> bool:
        """Spelling correction needs the mentions, so that it leaves names unchanged."""
        return bool(plan.options.correct_spelling)

    def run(self, context: PageContext) -> None:
        from workers.pipeline.entity_tagging import tag_entities

        job, result = context.job, context.result
        if result.content and result.content.text.lines:
            is_new_ocr_output = job.content is None
            result.content, result.notes[self.name] = tag_entities(
                result.content, job.plan, is_new_ocr_output
            )
