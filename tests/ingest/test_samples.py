"""Real manifests, served from loopback. Their images are never requested."""

import csv

from tests.support.presentation import list_schema_errors
from tests.support.shared import DATA_DIRECTORY, needs_shared
from workers.http.transport import HttpTransport


def is_content_state(row):
    data = (DATA_DIRECTORY / "iiif" / row["file"]).read_bytes()
    return row["kind"] == "annotation" and b'"contentState"' in data


@needs_shared
def test_every_sample_manifest_is_fully_published_or_rejected(server, library, monkeypatch):
    send_request = HttpTransport.send_request

    async def send_to_loopback_only(transport, request, *arguments, **options):
        assert request.url.host == "127.0.0.1"
        return await send_request(transport, request, *arguments, **options)

    monkeypatch.setattr(HttpTransport, "send_request", send_to_loopback_only)
    with (DATA_DIRECTORY / "iiif/index.csv").open(encoding="utf-8") as index:
        rows = [row for row in csv.DictReader(index) if row["kind"] != "collection"]
    # A content state is followed to its manifest, which is on a real host.
    rows = [row for row in rows if not is_content_state(row)]
    sources = [
        library.add_document(str(number), (DATA_DIRECTORY / "iiif" / row["file"]).read_bytes())
        for number, row in enumerate(rows)
    ]
    rows_with_images = [row for row in rows if row["canvases_with_image"] not in ("", "0")]
    assert rows_with_images
    # The entities step skips pages without text, so it fetches no image.
    progress = server.run_ingest(*sources, steps=["entities"])

    assert len(progress["errors"]) == len(rows) - len(rows_with_images)
    assert [error for error in progress["errors"] if "unexpected" in error] == []
    assert progress["pages"]["skipped"] == sum(int(row["canvases"]) for row in rows_with_images)
    for row, volume in zip(rows_with_images, progress["volumes"], strict=True):
        manifest = server.client.get(volume["manifest"]).json()
        assert (len(manifest["items"]), list_schema_errors(manifest)) == (
            int(row["canvases"]),
            [],
        ), row
