import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from models.htr.line_images import Centerline
from models.htr.line_postprocessing import postprocess_lines
from models.htr.reading_order import compute_reading_order

PAGE_WIDTH = 1200


def build_centerline(left, right, y, slope=0.0):
    xs = np.array([left, right], np.float32)
    return Centerline(xs, y + slope * xs, 20, 6)


def build_column(left, right, rows, slope=0.0):
    return [build_centerline(left, right, 100 + 22 * row, slope) for row in rows]


def list_ordered_spans(centerlines):
    blocks = compute_reading_order(centerlines)
    return [
        (round(centerlines[i].left), round(centerlines[i].right)) for block in blocks for i in block
    ]


def test_heading_is_ordered_between_columns_above_and_below():
    centerlines = [
        *build_column(100, 500, range(4), 0.04),
        *build_column(540, 940, range(4), 0.04),
        *build_column(100, 940, [5], 0.04),
        *build_column(100, 500, range(7, 11), 0.04),
        *build_column(540, 940, range(7, 11), 0.04),
    ]
    order = [index for block in compute_reading_order(centerlines[::-1]) for index in block]
    assert order == list(reversed(range(len(centerlines))))


def test_line_that_bridges_gutter_is_split():
    rows = [0, 1, 2, 4, 5, 6]
    centerlines = [
        *build_column(100, 500, rows),
        *build_column(540, 940, rows),
        *build_column(100, 940, [3]),
    ]
    spans = list_ordered_spans(postprocess_lines(centerlines, PAGE_WIDTH))
    assert [left for left, _ in spans] == [100] * 7 + [540] * 7


def test_heading_over_two_columns_is_not_split():
    centerlines = [
        *build_column(100, 940, [0]),
        *build_column(100, 500, range(1, 7)),
        *build_column(540, 940, range(1, 7)),
    ]
    assert (
        list_ordered_spans(postprocess_lines(centerlines, PAGE_WIDTH))
        == [(100, 940)] + [(100, 500)] * 6 + [(540, 940)] * 6
    )


def test_line_fragments_are_joined():
    centerlines = [
        *build_column(100, 500, [0, 1, 3, 4]),
        *build_column(100, 250, [2]),
        *build_column(290, 500, [2]),
    ]
    assert list_ordered_spans(postprocess_lines(centerlines, PAGE_WIDTH)) == [(100, 500)] * 5


def test_detached_verse_initials_are_joined():
    centerlines = [*build_column(100, 112, range(6)), *build_column(130, 500, range(6))]
    assert list_ordered_spans(postprocess_lines(centerlines, PAGE_WIDTH)) == [(100, 500)] * 6


def test_facing_page_is_removed_and_tightly_cropped_page_is_kept():
    centerlines = [*build_column(0, 900, range(6)), *build_column(1120, PAGE_WIDTH, range(6))]
    assert list_ordered_spans(postprocess_lines(centerlines, PAGE_WIDTH)) == [(0, 900)] * 6


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 600), st.integers(6, 600), st.integers(0, 150))))
def test_arbitrary_centerlines_stay_monotonic_and_are_ordered_once(positions):
    centerlines = postprocess_lines(
        [build_centerline(left, left + length, y) for left, length, y in positions], PAGE_WIDTH
    )
    assert all((np.diff(centerline.xs) > 0).all() for centerline in centerlines)
    order = [index for block in compute_reading_order(centerlines) for index in block]
    assert sorted(order) == list(range(len(centerlines)))
