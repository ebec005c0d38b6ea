"""Time `rubricator export` in every format, and check that memory is independent of page count.

    python -m benchmarks.exports [--pages 1000]

Each page has about 300 words and a 2,000-pixel JPEG. Each figure covers a whole process, including
start-up. The PDF baseline is fpdf2, if it is installed, with the same words and images.
"""

import argparse
import importlib.util
import io
import os
import random
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from msgspec.structs import replace
from PIL import Image, ImageDraw

from app.context import AppContext
from app.settings import Settings
from benchmarks import corpus
from manifests.export_formats import EXPORT_FORMATS
from manifests.iiif.source import SourceVolume, build_local_page
from models.page import Size
from store.files.local_images import LocalImageStore, compute_content_id
from store.ingest.volume_upsert import upsert_volume
from store.page_contents import save_machine_content
from store.pages import list_pages

IMAGE_SIZE = Size(1333, 2000)

BASELINE_SCRIPT = """
import io, sys
from fpdf import FPDF
from app.context import AppContext
from store.files.local_images import LocalImageStore
from store.pages import get_page_source, stream_contents

context, pdf = AppContext(), FPDF(unit="pt", format=(2400, 3600))
image_store = LocalImageStore(context.settings.data_dir)
pdf.set_font("helvetica")
for page, content in stream_contents(context.database, sys.argv[1]):
    with context.database.read() as connection:
        image_id = get_page_source(connection, page.id).images[0].service.id.partition(":")[2]
    pdf.add_page()
    # fpdf2 deduplicates identical images, whereas the pages of a real book differ.
    data = image_store.read_image(image_id, 2000) + b"%d" % page.id
    pdf.image(io.BytesIO(data), 0, 0, 2400, 3600)
    pdf.text_mode = "INVISIBLE"
    for word in content.text.words:
        text = word.text.encode("latin1", "replace").decode("latin1")
        pdf.set_font_size(word.box.height)
        pdf.set_stretching(100)
        pdf.set_stretching(100 * word.box.width / pdf.get_string_width(text))
        pdf.text(word.box.x, word.box.bottom, text)
pdf.output(sys.argv[2])
"""


def add_volume(data_dir: Path, page_count: int) -> str:
    context = AppContext(Settings(data_dir=data_dir))
    words, rng = corpus.read_words("eng"), random.Random(0)
    contents = [
        corpus.build_page_content(corpus.sample_page_words(words, rng), "eng", rng)
        for _ in range(50)
    ]
    image, file = Image.new("L", (IMAGE_SIZE.width, IMAGE_SIZE.height), 230), io.BytesIO()
    ImageDraw.Draw(image).text((100, 100), contents[0].text.plain_text, font_size=38, spacing=20)
    image.save(file, "JPEG", quality=85)
    data = file.getvalue()
    page = build_local_page(
        LocalImageStore(data_dir).add_image(compute_content_id(data), data, image, IMAGE_SIZE),
        "",
        IMAGE_SIZE,
    )
    pages = tuple(
        replace(page, key=str(index), label=str(index + 1)) for index in range(page_count)
    )
    name = f"benchmark:{page_count}"
    with context.database.write() as connection:
        volume_id = upsert_volume(
            connection, SourceVolume(name, pages), name, name, private_source=True
        )
        for stored_page in list_pages(connection, volume_id):
            save_machine_content(
                connection, stored_page.id, contents[stored_page.position % len(contents)]
            )
    return volume_id


def measure_command(command: list[str], data_dir: Path, output_directory: Path) -> str:
    output_directory.mkdir()
    environment = os.environ | {"RUBRICATOR_DATA_DIR": str(data_dir)}
    process = subprocess.Popen([sys.executable, *command], env=environment, stdout=subprocess.PIPE)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    written_bytes = sum(file.stat().st_size for file in output_directory.iterdir())
    shutil.rmtree(output_directory)
    memory_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    seconds = usage.ru_utime + usage.ru_stime
    return (
        f"{seconds:6.2f} CPU s {memory_mb:5.0f} MB of memory {written_bytes / 1e6:7.1f} MB written"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the exports.")
    parser.add_argument("--pages", type=int, default=1000)
    max_page_count = parser.parse_args().pages
    page_counts = (max_page_count // 10, max_page_count)
    with tempfile.TemporaryDirectory() as directory:
        data_dir, output_directory = Path(directory, "data"), Path(directory, "out")
        # A child's peak memory starts from its parent's, so the volumes are built elsewhere.
        with ProcessPoolExecutor(1) as builder:
            volume_ids = list(builder.map(add_volume, [data_dir] * len(page_counts), page_counts))
        for count, volume_id in zip(page_counts, volume_ids, strict=True):
            arguments = [
                "-m",
                "app.cli",
                "export",
                volume_id,
                "--out",
                str(output_directory),
                "--format",
            ]
            commands = {
                export_format.name: [*arguments, export_format.name]
                for export_format in EXPORT_FORMATS
            }
            if importlib.util.find_spec("fpdf"):
                commands["pdf (fpdf2)"] = [
                    "-c",
                    BASELINE_SCRIPT,
                    volume_id,
                    str(output_directory / "peer.pdf"),
                ]
            for name, command in commands.items():
                result = measure_command(command, data_dir, output_directory)
                print(f"{count:5} pages {name:12}{result}", flush=True)


if __name__ == "__main__":
    main()
