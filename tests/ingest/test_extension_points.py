"""A step or an OCR engine is added with one class and one entry in a list."""

import subprocess
import sys
from typing import ClassVar

import pytest

from models.errors import BadInputError, SetupError
from models.ingest_options import IngestOptions, ProcessingOptions
from models.page import Box, Line, PageText, Word
from store.page_contents import get_machine_content
from store.pages import list_pages
from tests.support.pages import render_word_pages
from workers.ingest.submission import submit_ingest, validate_options
from workers.pipeline import steps
from workers.pipeline.ocr import engines
from workers.pipeline.ocr.engine import PREFERRED_PRIORITY, OcrEngine, OcrResult
from workers.pipeline.step import PageStep, VolumeStep

sqlite_only = pytest.mark.parametrize("database_url", [None])
BUILT_IN_STEPS = ("classify", "ocr", "entities", "sections")


class RegionsStep(PageStep):
    name = "regions"
    label = "Find regions"
    depends_on = ("ocr",)
    version = "regions 1"
    saved_outputs: ClassVar[list] = []

    def get_version(self, plan):
        return self.version

    def get_image_size(self, plan):
        return 700

    def run(self, context):
        has_lines = bool(context.result.content.text.lines)
        context.result.outputs[self.name] = (context.image.height >= 700, has_lines)

    def save_output(self, connection, page_id, output):
        self.saved_outputs.append(output)


class OutlineStep(VolumeStep):
    name = "outline"
    label = "Build the outline"
    depends_on = ("ocr",)
    saved_outputs: ClassVar[list] = []

    def get_version(self, plan):
        return "outline 1"

    def load_input(self, connection, volume_id):
        pages = list_pages(connection, volume_id)
        return [get_machine_content(connection, page.id).text.lines[-1].text for page in pages]

    def run(self, context):
        return [line.split()[0] for line in context.data]

    def save_output(self, connection, volume_id, output):
        self.saved_outputs.append(output)


class ConstantEngine(OcrEngine):
    name = "constant"

    def get_version(self, plan):
        return "constant 1"

    def get_priority(self, page, plan):
        return PREFERRED_PRIORITY

    def recognize_page(self, page, plan):
        boxes = [Box(10, 50 * row, 200, 40) for row in range(4)]
        lines = tuple(Line((Word("zebra", box, 99),), box) for box in boxes)
        return OcrResult(PageText(page.size, lines, "eng"), "Constant 1", quality=0.99)


@pytest.fixture
def extra_steps(monkeypatch):
    # They are listed first, to show that `depends_on` determines the order.
    monkeypatch.setattr(
        steps, "PIPELINE_STEPS", (OutlineStep(), RegionsStep(), *steps.PIPELINE_STEPS)
    )
    monkeypatch.setattr(RegionsStep, "saved_outputs", [])
    monkeypatch.setattr(OutlineStep, "saved_outputs", [])


@pytest.fixture
def declare_plugin(tmp_path, monkeypatch):
    def write_entry_point(target):
        (metadata_directory := tmp_path / "plugin-1.0.dist-info").mkdir()
        (metadata_directory / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
        (metadata_directory / "entry_points.txt").write_text(
            f"[{engines.ENTRY_POINT_GROUP}]\nplugin = {target}\n"
        )
        monkeypatch.syspath_prepend(tmp_path)
        engines.load_plugin_engines.cache_clear()

    yield write_entry_point
    engines.load_plugin_engines.cache_clear()


def run_steps(server, source, step_names, reprocess=False):
    """Ingest `source`, and return the step names of each page job that ran."""
    processing = ProcessingOptions(languages=("eng",), material="print")
    options = IngestOptions(step_names, processing, reprocess)
    validate_options(options, server.context.model_registry)
    with server.context.database.write() as connection:
        ingest_id = submit_ingest(connection, [source], options, "test")
    assert server.wait_for_ingest(ingest_id)["errors"] == []
    return [[step.name for step in job.steps] for job in server.pop_page_jobs()]


@sqlite_only
@pytest.mark.usefixtures("extra_steps")
def test_added_page_step_runs_only_when_pending(server, library, monkeypatch):
    source = library.add_volume("v", render_word_pages(1))
    assert run_steps(server, source, ("regions",)) == []
    assert run_steps(server, source, ("ocr",)) == [["ocr"]]
    assert run_steps(server, source, ("regions", "ocr")) == [["regions"]]
    assert run_steps(server, source, ("regions", "ocr")) == []
    assert run_steps(server, source, ("ocr",), reprocess=True) == [["ocr", "regions"]]
    monkeypatch.setattr(RegionsStep, "version", "regions 2")
    assert run_steps(server, source, ("regions",)) == [["regions"]]
    assert RegionsStep.saved_outputs == [(True, True)] * 3


@sqlite_only
@pytest.mark.usefixtures("extra_steps")
def test_added_volume_step_needs_no_image_and_follows_its_input(server, library):
    source = library.add_volume("v", render_word_pages(2))
    run_steps(server, source, ("ocr",))
    assert OutlineStep.saved_outputs == []

    request_count = len(library.image_requests)
    for _ in range(2):
        assert run_steps(server, source, ("outline",)) == []
    assert OutlineStep.saved_outputs == [["apple", "bridge"]]
    assert len(library.image_requests) == request_count

    library.documents["/v/manifest.json"]["items"].reverse()
    run_steps(server, source, ("ocr",))
    run_steps(server, source, ("outline",), reprocess=True)
    assert OutlineStep.saved_outputs[1:] == [["bridge", "apple"]] * 2


@sqlite_only
def test_unknown_step_is_rejected(server):
    with pytest.raises(BadInputError, match="Unknown step 'regions'"):
        validate_options(IngestOptions(("regions",)), server.context.model_registry)


@sqlite_only
@pytest.mark.parametrize("registration", ["list", "entry point"])
def test_added_engine_is_selected_and_versioned(
    server, library, monkeypatch, declare_plugin, registration
):
    source = library.add_volume("v", render_word_pages(1))
    run_steps(server, source, BUILT_IN_STEPS)
    if registration == "list":
        monkeypatch.setattr(engines, "OCR_ENGINES", (*engines.OCR_ENGINES, ConstantEngine))
    else:
        declare_plugin(f"{__name__}:ConstantEngine")

    (volume,) = server.run_ingest(source)["volumes"]
    assert server.get_page_texts(volume["manifest"]) == [["zebra"] * 4]
    with server.context.database.read() as connection:
        (page,) = list_pages(connection, volume["id"])
    assert page.steps["ocr"] == 'reading 3 (eng), constant 1; asked [["eng"],null,null,false]'


@pytest.mark.parametrize(
    ("target", "message"),
    [("no_such_module:Engine", "could not be imported"), ("json:loads", "not a subclass")],
)
def test_invalid_entry_point_raises_setup_error(declare_plugin, target, message):
    declare_plugin(target)
    with pytest.raises(SetupError, match=f"'plugin'.*{message}"):
        engines.load_plugin_engines()


def test_runner_imports_no_inference_library():
    program = (
        "import sys, workers.ingest.runner, workers.standalone.ocr; "
        "print(sorted({'numpy', 'cv2', 'ai_edge_litert', 'wordfreq'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
