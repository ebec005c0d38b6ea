"""Benchmark manifest parsing and building, and annotation serving.

Run with `python -m benchmarks.annotations`. Times are medians of this process's CPU time.
"""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import msgspec
from fastapi.testclient import TestClient
from iiif_prezi3 import Manifest

from app.context import AppContext
from app.server.application import create_app
from app.settings import Settings
from manifests.iiif.builders.manifest import build_manifest
from manifests.iiif.parsing.document import parse_document
from manifests.iiif.published import PublishedPage, PublishedVolume
from manifests.iiif.source import SourceVolume
from models.page import Classification
from tests.support.manifests import MANIFEST_URL, URLS, build_v2_canvas, build_v2_manifest
from tests.support.volumes import CANVAS_SIZE, add_volume

HORAE_CANVAS_COUNT = 105_514
PAGE_TEXT = "\n".join(
    ["We left the harbour with James Cook and all his crew"] + ["word " * 10] * 39
)


def report_cpu_time(
    task: str, function: Callable[[], object], run_count: int = 20, scale: float = 1
) -> None:
    function()
    times = []
    for _ in range(run_count):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    print(f"{task:<60}{median(times) * scale * 1000:>10.1f} ms")


def measure_manifests() -> None:
    data = json.dumps(
        build_v2_manifest(*(build_v2_canvas(str(number)) for number in range(1000)))
    ).encode()
    scale = HORAE_CANVAS_COUNT / 1000
    report_cpu_time(
        f"Read {HORAE_CANVAS_COUNT:,} canvases (scaled)",
        lambda: parse_document(data, MANIFEST_URL),
        5,
        scale,
    )
    source = parse_document(data, MANIFEST_URL)
    assert isinstance(source, SourceVolume)
    classes = [Classification(label, 0.9, {}, "") for label in ("text", "text", "miniature")]
    pages = [
        PublishedPage(number, page, CANVAS_SIZE, None, classes[number % 3], 400)
        for number, page in enumerate(source.pages, 1)
    ]

    def encode_manifest() -> bytes:
        return msgspec.json.encode(
            build_manifest(PublishedVolume("v", source, MANIFEST_URL), pages, URLS)
        )

    report_cpu_time("Build a manifest of 1,000 pages", encode_manifest, 5)
    document = msgspec.json.decode(encode_manifest())
    report_cpu_time(
        "The same manifest through iiif-prezi3", lambda: Manifest(**document).jsonld(), 1
    )


def measure_annotations(data_directory: Path) -> None:
    context = AppContext(Settings(data_dir=data_directory, database_url=None))
    volume = add_volume(context, [PAGE_TEXT] * 300, names={"James Cook": "PER"})
    with TestClient(create_app(context)) as client:

        def create_request(path: str) -> Callable[[], object]:
            return lambda: client.get(f"/iiif/{volume}{path}").raise_for_status()

        for layer in ("lines", "names", "words"):
            report_cpu_time(
                f"Serve the {layer} of a page of 400 words", create_request(f"/canvas/9/{layer}")
            )
        report_cpu_time(
            "Serve 200 annotations from a volume's container",
            create_request("/annotations/?page=9"),
        )
    context.search_index.close()


if __name__ == "__main__":
    measure_manifests()
    with tempfile.TemporaryDirectory() as scratch:
        measure_annotations(Path(scratch))
