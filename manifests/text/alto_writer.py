"""Write ALTO 4.4, in pixels."""

from collections.abc import Iterator, Sequence

from manifests.export_types import ExportFormat, ExportPage, ZipPackaging
from manifests.language_tags import get_language_tag
from manifests.text.blocks import group_blocks
from manifests.text.escaping import escape_markup
from manifests.text.line_geometry import format_points, get_baseline, get_outline
from models.page import (
    ENTITY_TYPE_NAMES,
    LINE_END_HYPHENS,
    Box,
    Line,
    Mention,
    PageText,
    Size,
    Word,
)
from models.text.direction import is_right_to_left

_DOCUMENT_START = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"'
    ' xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
    ' xsi:schemaLocation="http://www.loc.gov/standards/alto/ns-v4#'
    ' http://www.loc.gov/standards/alto/v4/alto-4-4.xsd" SCHEMAVERSION="4.4">'
)


def write_alto(
    text: PageText,
    image_name: str = "",
    engine_name: str = "",
    *,
    position: int = 1,
    image_url: str = "",
    mentions: Sequence[Mention] = (),
) -> bytes:
    parts = [
        _DOCUMENT_START,
        *_format_description(image_name, image_url, engine_name),
        *_format_tags(mentions),
    ]
    size = f'WIDTH="{text.size.width}" HEIGHT="{text.size.height}"'
    parts.append(f'<Layout>\n<Page ID="page" PHYSICAL_IMG_NR="{position}" {size}>')
    parts.append(f'<PrintSpace HPOS="0" VPOS="0" {size}>')
    tag = get_language_tag(text.language)
    language = f' LANG="{tag}"' if tag else ""
    word_attributes = iter(_build_word_attributes(text, mentions))
    line_count = 0
    for number, (box, lines) in enumerate(group_blocks(text), 1):
        parts.append(f'<TextBlock ID="block{number}" {_format_box(box)}{language}>')
        for line in lines:
            line_count += 1
            parts += _format_line(line, text.size, line_count, word_attributes)
        parts.append("</TextBlock>")
    parts.append("</PrintSpace>\n</Page>\n</Layout>\n</alto>\n")
    return "\n".join(parts).encode()


def _export_page(page: ExportPage) -> bytes:
    image_name, image_url = page.get_image_file_and_url()
    return write_alto(
        page.text,
        image_name,
        page.engine_name,
        position=page.page_number,
        image_url=image_url,
        mentions=page.load_mentions(),
    )


ALTO_FORMAT = ExportFormat(
    name="alto",
    label="ALTO",
    suffix=".xml",
    media_type="application/alto+xml",
    write_page=_export_page,
    packaging=ZipPackaging(),
)


def _format_description(image_name: str, image_url: str, engine_name: str) -> Iterator[str]:
    yield "<Description>\n<MeasurementUnit>pixel</MeasurementUnit>"
    if image_name:
        name = f"<fileName>{escape_markup(image_name)}</fileName>"
        if image_url:
            name += f"<fileIdentifier>{escape_markup(image_url)}</fileIdentifier>"
        yield f"<sourceImageInformation>{name}</sourceImageInformation>"
    yield '<Processing ID="reading">'
    if engine_name:
        yield f"<processingStepDescription>{escape_markup(engine_name)}</processingStepDescription>"
    yield "<processingSoftware><softwareName>Rubricator</softwareName></processingSoftware>"
    yield "</Processing>\n</Description>"


def _format_tags(mentions: Sequence[Mention]) -> Iterator[str]:
    if mentions:
        yield "<Tags>"
        for number, mention in enumerate(mentions, 1):
            entity_type, label = ENTITY_TYPE_NAMES[mention.type], escape_markup(mention.text)
            yield f'<NamedEntityTag ID="name{number}" TYPE="{entity_type}" LABEL="{label}"/>'
        yield "</Tags>"


def _build_word_attributes(text: PageText, mentions: Sequence[Mention]) -> list[str]:
    """Return each word's attributes for its entity mention and its end-of-line hyphenation."""
    attributes = [""] * len(text.words)
    for number, mention in enumerate(mentions, 1):
        for index in range(mention.start, min(mention.end, len(attributes))):
            attributes[index] = f' TAGREFS="name{number}"'
    for word in text.get_running_words():
        if word.end - word.start == 2:
            for part, index in enumerate(range(word.start, word.end), 1):
                substitute = escape_markup(word.text)
                attributes[index] += f' SUBS_TYPE="HypPart{part}" SUBS_CONTENT="{substitute}"'
    return attributes


def _format_line(
    line: Line, size: Size, number: int, word_attributes: Iterator[str]
) -> Iterator[str]:
    is_rtl = is_right_to_left(line.text)
    line_attributes = ' BASEDIRECTION="rtl"' * is_rtl + ' CS="true"' * (line.creator is not None)
    line_attributes += f' BASELINE="{format_points(get_baseline(line, size), " ")}"'
    yield f'<TextLine ID="line{number}" {_format_box(line.box)}{line_attributes}>'
    yield f'<Shape><Polygon POINTS="{format_points(get_outline(line, size), " ")}"/></Shape>'
    for index, word in enumerate(line.words, 1):
        attributes = f'ID="word{number}-{index}"{next(word_attributes)}'
        if index < len(line.words):
            yield _format_string(word, word.text, word.box, attributes)
            yield f"<SP {_format_box(_compute_space_box(word.box, line.words[index].box))}/>"
        elif _ends_in_hyphen(word) and not is_rtl:
            box, width = word.box, word.box.width // len(word.text)
            stem = Box(box.x, box.y, box.width - width, box.height)
            yield _format_string(word, word.text[:-1], stem, attributes)
            hyphen = Box(stem.right, box.y, width, box.height)
            yield f'<HYP CONTENT="{word.text[-1]}" {_format_box(hyphen)}/>'
        else:
            yield _format_string(word, word.text, word.box, attributes)
    yield "</TextLine>"


def _ends_in_hyphen(word: Word) -> bool:
    return word.text[-2:-1].isalpha() and word.text[-1] in LINE_END_HYPHENS


def _format_string(word: Word, content: str, box: Box, attributes: str) -> str:
    confidence = word.confidence / 100
    start = f'<String CONTENT="{escape_markup(content)}" {_format_box(box)} WC="{confidence}"'
    if word.original is None:
        return f"{start} {attributes}/>"
    original = f'<ALTERNATIVE PURPOSE="uncorrected">{escape_markup(word.original)}</ALTERNATIVE>'
    return f"{start} {attributes}>{original}</String>"


def _compute_space_box(before: Box, after: Box) -> Box:
    """Return a non-empty box: Mirador's text overlay drops an SP without a position and size."""
    left, right = (before, after) if before.x <= after.x else (after, before)
    # The overlay sorts a line by HPOS, so the space must start before the next word does.
    start = max(left.x, min(left.right, right.x - 1))
    return Box(start, before.y, max(1, right.x - start), before.height)


def _format_box(box: Box) -> str:
    return f'HPOS="{box.x}" VPOS="{box.y}" WIDTH="{box.width}" HEIGHT="{box.height}"'
