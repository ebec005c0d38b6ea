"""Compare volumes by the order of their texts."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct
from rapidfuzz.distance import Indel

from models.sections.contents import ContentsEntry, TextOccurrence


class PlacedText(Struct, frozen=True):
    """A text with the section and hour in which it starts."""

    section: str
    hour: str
    heading: str
    text: TextOccurrence


class ComparisonCell(Struct, frozen=True):
    state: Literal["present", "elsewhere", "absent"]
    """`elsewhere`: the volume has the text in the same section, at a place that the others lack."""
    text: TextOccurrence | None = None


class ComparisonRow(Struct, frozen=True):
    heading: str
    title: str
    cells: tuple[ComparisonCell, ...]
    """One for each volume."""

    @property
    def is_different(self) -> bool:
        return any(cell.state != "present" for cell in self.cells)


def list_placed_texts(
    entries: Sequence[ContentsEntry], page_positions: Mapping[int, int]
) -> list[PlacedText]:
    """Return all texts in the order of the book. `page_positions` is keyed by page number."""
    placed = [
        PlacedText(
            entry.section, part.hour, entry.title + f": {part.title}" * bool(part.hour), text
        )
        for entry in entries
        for part in (entry, *entry.hours)
        for text in part.texts
        if text.first.page in page_positions
    ]
    return sorted(
        placed, key=lambda item: (page_positions[item.text.first.page], item.text.first.offset)
    )


def align_volumes(volumes: Sequence[Sequence[PlacedText]]) -> list[ComparisonRow]:
    """Merge each volume into the table in turn, along their longest common subsequence."""
    rows: list[dict[int, PlacedText]] = []
    for column, texts in enumerate(volumes):
        row_keys = [_get_key(next(iter(row.values()))) for row in rows]
        merged: list[dict[int, PlacedText]] = []
        for opcode in Indel.opcodes(row_keys, [_get_key(text) for text in texts]):
            old_rows = rows[opcode.src_start : opcode.src_end]
            new_rows = [{column: text} for text in texts[opcode.dest_start : opcode.dest_end]]
            if opcode.tag == "equal":
                merged += [old | new for old, new in zip(old_rows, new_rows, strict=True)]
            else:
                merged += old_rows + new_rows
        rows = merged
    rows_by_key: dict[str, list[dict[int, PlacedText]]] = {}
    for row in rows:
        rows_by_key.setdefault(_get_move_key(next(iter(row.values()))), []).append(row)
    return [_build_row(row, rows_by_key, len(volumes)) for row in rows]


def compute_similarity(first_ids: Sequence[str], second_ids: Sequence[str]) -> float:
    """Return the share of both sequences that is in their longest common subsequence."""
    return Indel.normalized_similarity(first_ids, second_ids)


def _get_key(placed: PlacedText) -> str:
    return f"{placed.hour} {_get_move_key(placed)}"


def _get_move_key(placed: PlacedText) -> str:
    return f"{placed.section} {placed.text.id}"


def _build_row(
    row: dict[int, PlacedText],
    rows_by_key: Mapping[str, Sequence[dict[int, PlacedText]]],
    column_count: int,
) -> ComparisonRow:
    first_column, first = next(iter(row.items()))
    unaligned_rows = [
        other for other in rows_by_key[_get_move_key(first)] if first_column not in other
    ]
    cells = []
    for column in range(column_count):
        if column in row:
            cells.append(ComparisonCell("present", row[column].text))
        elif moved := next((other[column] for other in unaligned_rows if column in other), None):
            cells.append(ComparisonCell("elsewhere", moved.text))
        else:
            cells.append(ComparisonCell("absent"))
    return ComparisonRow(first.heading, first.text.title, tuple(cells))
