"""PDF features, colour profiles, pixel aspect ratios and file types of local sources."""

import io
import zlib

import pytest
from fpdf import FPDF, TextMode
from PIL import ExifTags, Image, ImageCms, ImageFont

from app.exports.jpeg_encoding import convert_to_jpeg
from models.imaging.decoding import open_image
from models.imaging.transforms import decode_reduced
from models.page import Size
from store.files.local_images import LocalImageStore
from tests.support.printing import ENGLISH, render_printed_page
from workers.sources.local_files import read_local_source
from workers.sources.parser import parse_source_argument
from workers.sources.pdf_rasterizer import rasterize_pdf

FONT = ImageFont.load_default(30)


def write_pdf(path, content, page_entries="", catalog_entries="", objects=()):
    """Write a PDF with one page of 2 x 3 inches. `objects` are numbered from 5."""
    bodies = [
        f"<</Type/Catalog/Pages 2 0 R{catalog_entries}>>".encode(),
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 144 216]/Contents 4 0 R{page_entries}>>".encode(),
        build_stream("", content.encode()),
        *objects,
    ]
    data, offsets = b"%PDF-1.7\n", ""
    for number, body in enumerate(bodies, 1):
        offsets += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    count = len(bodies) + 1
    trailer = f"trailer\n<</Size {count}/Root 1 0 R>>\nstartxref\n{len(data)}\n%%EOF"
    path.write_bytes(data + f"xref\n0 {count}\n0000000000 65535 f \n{offsets}{trailer}".encode())
    return path


def build_stream(entries, data):
    data = zlib.compress(data)
    return (
        f"<<{entries}/Filter/FlateDecode/Length {len(data)}>>stream\n".encode()
        + data
        + b"\nendstream"
    )


def build_image(width, height, entries="/ColorSpace/DeviceGray/BitsPerComponent 8"):
    entries = f"/Type/XObject/Subtype/Image/Width {width}/Height {height}{entries}"
    return build_stream(entries, b"\xff" * width * height)


@pytest.mark.parametrize("layer", ["/Mask 7 0 R", "/SMask 8 0 R", "stencil", "stencil in a form"])
def test_layered_scan_has_the_resolution_of_its_text_mask(tmp_path, layer):
    grey = "/ColorSpace/DeviceGray/BitsPerComponent 8"
    is_masked = layer.startswith("/")
    objects = [
        build_image(300, 450),
        build_image(100, 150, grey + layer * is_masked),
        build_image(*((800, 1200) if is_masked else (400, 200)), "/ImageMask true"),
        build_image(800, 1200),
        build_stream(
            "/Type/XObject/Subtype/Form/BBox[0 0 99 99]/Resources<</XObject<</M 7 0 R>>>>",
            b"36 0 0 18 0 0 cm /M Do",
        ),
    ]
    overlay = {"stencil": "72 0 0 36 9 9 cm /M Do", "stencil in a form": "2 0 0 2 9 9 cm /X Do"}
    content = f"q 144 0 0 216 0 0 cm /B Do Q {overlay.get(layer, '144 0 0 216 0 0 cm /F Do')}"
    resources = "/Resources<</XObject<</B 5 0 R/F 6 0 R/M 7 0 R/X 9 0 R>>>>"
    [page] = rasterize_pdf(write_pdf(tmp_path / "a.pdf", content, resources, "", objects))
    assert page.image.size == (800, 1200)


def test_form_value_is_rendered_without_highlight_and_page_label_is_kept(tmp_path):
    field = b"<</Type/Annot/Subtype/Widget/FT/Tx/T(a)/V(Porto)/Rect[9 99 130 120]/F 4>>"
    catalog = (
        "/PageLabels<</Nums[0<</S/r/St 14>>]>>/AcroForm<</Fields[5 0 R]/NeedAppearances true"
        "/DA(/H 12 Tf 0 g)/DR<</Font<</H<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>"
    )
    file = write_pdf(tmp_path / "a.pdf", "", "/Annots[5 0 R]", catalog, [field])
    [page] = rasterize_pdf(file)
    assert page.image.convert("L").getextrema() == (0, 255)
    assert page.image.getpixel((500, 440)) == (255, 255, 255)
    assert read_local_source(file, tmp_path / "data").pages[0].label == "xiv"


def write_text_pdf(path, lines, is_scan=False):
    """With `is_scan`, `lines` are an invisible layer over an image of `ENGLISH`."""
    image, boxes = render_printed_page(ENGLISH)
    document = FPDF(unit="pt", format=image.size)
    document.add_page()
    document.set_font("Helvetica", size=31)
    if is_scan:
        document.image(image, 0, 0, *image.size)
        document.text_mode = TextMode.INVISIBLE
    for index, line in enumerate(lines):
        x = boxes["The"].x
        for word, printed in zip(line.split(), ENGLISH[index].split() * 2, strict=False):
            width = FONT.getlength(printed if is_scan else word)
            with document.local_context(
                font_stretching=100 * width / document.get_string_width(word)
            ):
                document.text(x, boxes["The"].bottom + 45 * index - 1, word)
            x += width + FONT.getlength(" ") + 30 / 8
    document.output(path)
    return path


def test_visible_text_layer_is_stored_with_word_boxes(tmp_path):
    lines = [*ENGLISH[:2], "where the books of three cen-", "turies stood"]
    [page] = read_local_source(write_text_pdf(tmp_path / "a.pdf", lines), tmp_path).pages
    store, image_id = LocalImageStore(tmp_path), page.texts[0].url.removeprefix("local:")
    text, image = store.read_text(image_id), open_image(store.read_image(image_id, 10**6))
    assert (text.plain_text.splitlines(), text.language, text.size) == (lines, "eng", page.size)
    for box in (word.box for word in text.words):
        image.paste("white", (box.x - 3, box.y - 3, box.right + 3, box.bottom + 3))
    assert image.convert("L").getextrema()[0] > 200


@pytest.mark.parametrize(
    ("lines", "is_scan", "is_imported"),
    [
        (ENGLISH, True, True),
        (ENGLISH[:3], True, False),
        ([line.replace("ee", "cc").replace("ou", "ow") for line in ENGLISH], True, False),
        (["".join(chr(ord(c) + c.isalpha()) for c in line) for line in ENGLISH], False, False),
    ],
    ids=["correct", "incomplete", "misrecognized", "wrong encoding"],
)
def test_text_layer_is_imported_only_if_complete_and_plausible(
    tmp_path, lines, is_scan, is_imported
):
    [page] = rasterize_pdf(write_text_pdf(tmp_path / "a.pdf", lines, is_scan))
    assert (page.text is not None) == is_imported


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg"])
@pytest.mark.parametrize(("orientation", "expected"), [(1, Size(400, 200)), (6, Size(200, 400))])
def test_non_square_pixels_are_resampled(tmp_path, suffix, orientation, expected):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.new("L", (400, 100)).save(file := tmp_path / f"a.{suffix}", dpi=(200, 100), exif=exif)
    assert read_local_source(file, tmp_path / "data").pages[0].size == expected


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_color_profile_is_converted_to_srgb(format):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"tXYZ").replace(b"bXYZ", b"rXYZ").replace(b"tXYZ", b"bXYZ")
    for profile, expected in (swapped, (40, 30, 200)), (srgb, (200, 30, 40)), (b"?", (200, 30, 40)):
        Image.new("RGB", (64, 64), (200, 30, 40)).save(
            file := io.BytesIO(), format, icc_profile=profile
        )
        data = file.getvalue()
        exported = Image.open(io.BytesIO(convert_to_jpeg(data, 64).data))
        for image in open_image(data), decode_reduced(data, Size(8, 8))[0], exported:
            assert image.getpixel((4, 4)) == pytest.approx(expected, abs=4)


def test_directory_reads_avif_and_jfif_and_names_unused_files(tmp_path):
    (directory := tmp_path / "scans" / "raw").mkdir(parents=True)
    for shade, (name, format) in enumerate(
        [("1.avif", "AVIF"), ("2.JFIF", "JPEG"), ("3.001", "TIFF")]
    ):
        Image.new("L", (64, 64), 50 * shade).save(directory.parent / name, format)
    for name in ("4.heic", "raw/5.cr2", "notes.txt", "mets.xml", "Thumbs.db"):
        (directory.parent / name).write_bytes(b"x")
    warnings = []
    [document] = parse_source_argument(str(directory.parent), tmp_path / "data", warnings.append)
    assert [page.label for page in document.content.pages] == ["1", "2"]
    assert [warning.rpartition(": ")[2] for warning in warnings] == ["3.001, 4.heic, raw/5.cr2."]
