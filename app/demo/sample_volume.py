"""Write the sample volume as a IIIF source: page images, and a manifest without text."""

from pathlib import Path

from iiif_prezi3 import KeyValueString, Manifest

from app.demo.typesetting import TITLE, render_pages


def write_sample_volume(output_directory: Path, base_url: str) -> None:
    output_directory.mkdir(exist_ok=True)
    manifest = Manifest(
        id=f"{base_url}/manifest.json",
        label={"en": [TITLE]},
        summary={"en": ["Rubricator's sample volume."]},
        metadata=[KeyValueString(label={"en": ["Shelfmark"]}, value={"none": ["Sample 1"]})],
        rights="http://creativecommons.org/publicdomain/zero/1.0/",
    )
    for number, (heading, image) in enumerate(render_pages(), 1):
        image.save(output_directory / f"{number}.jpg", quality=88)
        size = {"width": image.width, "height": image.height}
        canvas = manifest.make_canvas(id=f"{base_url}/canvas/{number}", label=str(number), **size)
        canvas.add_image(
            image_url=f"{base_url}/{number}.jpg",
            anno_page_id=f"{canvas.id}/page",
            anno_id=f"{canvas.id}/image",
            format="image/jpeg",
            **size,
        )
        if heading:
            chapter = manifest.make_range(id=f"{base_url}/range/{number}", label={"en": [heading]})
            chapter.add_item({"id": canvas.id, "type": "Canvas"})
    (output_directory / "manifest.json").write_text(manifest.jsonld(), encoding="utf-8")
