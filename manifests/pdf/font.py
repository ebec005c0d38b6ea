"""A font for invisible text in any script.

Every character has the same rectangular glyph, and a ToUnicode CMap maps codes to characters.
"""

from collections.abc import Iterator
from functools import cache
from io import BytesIO
from itertools import batched

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

from manifests.pdf.objects import PdfObjectEncoder

# In thousandths of the font size.
GLYPH_WIDTH, SPACE_WIDTH, ASCENT, DESCENT = 500, 100, 800, -200
_FONT_NAME = "RubricatorInvisible"
_MAX_CODE = 0xFFFF


class CharacterCodes(dict[int, str]):
    """A `str.translate` table that assigns each character a hexadecimal code on first use."""

    def __init__(self) -> None:
        super().__init__({ord(" "): "0001", ord("\ufffd"): "0002"})

    def __missing__(self, character: int) -> str:
        if len(self) == _MAX_CODE:
            return self[ord("\ufffd")]
        self[character] = f"{len(self) + 1:04x}"
        return self[character]


def write_font_objects(
    objects: PdfObjectEncoder, number: int, codes: CharacterCodes
) -> Iterator[bytes]:
    cid_font, descriptor, font_file, glyph_map, unicode_cmap = (
        objects.reserve_number() for _ in range(5)
    )
    yield objects.encode_dictionary(
        number,
        f"/Type/Font/Subtype/Type0/BaseFont/{_FONT_NAME}/Encoding/Identity-H"
        f"/DescendantFonts[{cid_font} 0 R]/ToUnicode {unicode_cmap} 0 R",
    )
    yield objects.encode_dictionary(
        cid_font,
        f"/Type/Font/Subtype/CIDFontType2/BaseFont/{_FONT_NAME}"
        f"/DW {GLYPH_WIDTH}/W[1[{SPACE_WIDTH}]]"
        "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>"
        f"/FontDescriptor {descriptor} 0 R/CIDToGIDMap {glyph_map} 0 R",
    )
    yield objects.encode_dictionary(
        descriptor,
        f"/Type/FontDescriptor/FontName/{_FONT_NAME}/Flags 4"
        f"/FontBBox[0 {DESCENT} {GLYPH_WIDTH} {ASCENT}]"
        f"/ItalicAngle 0/Ascent {ASCENT}/Descent {DESCENT}/CapHeight {ASCENT}/StemV 80"
        f"/FontFile2 {font_file} 0 R",
    )
    yield objects.encode_deflated_stream(
        font_file, _build_truetype_font(), f"/Length1 {len(_build_truetype_font())}"
    )
    yield objects.encode_deflated_stream(glyph_map, b"\0\0" + b"\0\1" + b"\0\2" * (len(codes) - 1))
    yield objects.encode_deflated_stream(unicode_cmap, _build_unicode_cmap(codes))


@cache
def _build_truetype_font() -> bytes:
    pen = TTGlyphPen(None)
    pen.moveTo((0, DESCENT))
    for corner in ((0, ASCENT), (GLYPH_WIDTH, ASCENT), (GLYPH_WIDTH, DESCENT)):
        pen.lineTo(corner)
    pen.closePath()
    blank = TTGlyphPen(None).glyph()
    font = FontBuilder(1000, isTTF=True)
    font.setupGlyphOrder([".notdef", "space", "box"])
    font.setupCharacterMap({ord(" "): "space"})
    font.setupGlyf({".notdef": blank, "space": blank, "box": pen.glyph()})
    font.setupHorizontalMetrics(
        {".notdef": (GLYPH_WIDTH, 0), "space": (SPACE_WIDTH, 0), "box": (GLYPH_WIDTH, 0)}
    )
    font.setupHorizontalHeader(ascent=ASCENT, descent=DESCENT)
    font.setupNameTable({"familyName": _FONT_NAME, "styleName": "Regular", "psName": _FONT_NAME})
    font.setupOS2(fsType=0)
    font.setupPost()
    file = BytesIO()
    font.save(file)
    return file.getvalue()


def _build_unicode_cmap(codes: CharacterCodes) -> bytes:
    pairs = [f"<{code}> <{chr(key).encode('utf-16-be').hex()}>" for key, code in codes.items()]
    rows = [
        "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
        "/CIDSystemInfo <</Registry (Adobe) /Ordering (UCS) /Supplement 0>> def",
        "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
        "1 begincodespacerange <0000> <ffff> endcodespacerange",
    ]
    # A CMap section is limited to 100 entries.
    for section in batched(pairs, 100, strict=False):
        rows += (f"{len(section)} beginbfchar", *section, "endbfchar")
    rows.append("endcmap CMapName currentdict /CMap defineresource pop end end")
    return "\n".join(rows).encode()
