"""The quality page: volumes ranked by model confidence, which needs no ground truth."""

from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Query, Response

from app.web.charts import BIN_COUNT, Axis, build_histogram, get_bin_index
from app.web.pagination import Paginated
from app.web.rendering import OffsetQuery, RendererDep
from models.corrections.accuracy import list_least_confident_lines
from store.review.text_accuracy import list_least_accurate_pages
from store.volumes import Volume, get_volume, list_volumes

router = APIRouter()

_PAGE_SIZE = 25
_MAX_POINTS = 1000
_WORST_PAGE_COUNT, _LINES_PER_PAGE = 8, 3


class _ChartPoint(NamedTuple):
    volume: Volume
    score: float
    y_value: float | None


@router.get("/quality")
def show_quality(
    renderer: RendererDep,
    metric: Annotated[Literal["classes", "text"], Query(alias="of")] = "classes",
    bin_index: Annotated[int | None, Query(alias="band", ge=0, lt=BIN_COUNT)] = None,
    offset: OffsetQuery = 0,
) -> Response:
    """If `bin_index` is set, the table lists only the volumes in that histogram bin."""
    with renderer.context.database.read() as connection:
        volumes = list_volumes(connection, renderer.signed_in)
    points = sorted(
        filter(None, (_build_chart_point(volume, metric) for volume in volumes)),
        key=lambda point: point.score,
    )
    if not points:
        return renderer.render_template("quality", metric=metric, bars=[])
    bars = build_histogram(point.score for point in points)
    plotted_points = [point for point in points if point.y_value is not None][:_MAX_POINTS]
    listed_volumes = [
        point.volume for point in points if bin_index in (None, get_bin_index(point.score))
    ]
    max_y_value = max((point.y_value or 0 for point in plotted_points), default=0)
    return renderer.render_template(
        "quality",
        metric=metric,
        selected_bin=bin_index,
        bars=bars,
        points=plotted_points,
        measured_count=len(points),
        score_axis=Axis.up_to_one(points[0].score),
        count_axis=Axis.from_zero(max(bar.value_count for bar in bars), 1),
        scatter_axis=Axis.from_zero(max_y_value, 0.1 if metric == "classes" else 1),
        volumes=Paginated.from_sequence(listed_volumes, offset, _PAGE_SIZE),
    )


@router.get("/quality/{volume_id}")
def show_volume_quality(renderer: RendererDep, volume_id: str, offset: OffsetQuery = 0) -> Response:
    with renderer.context.database.read() as connection:
        volume = get_volume(connection, volume_id, renderer.signed_in)
        total, pages = list_least_accurate_pages(connection, volume.id, offset, _WORST_PAGE_COUNT)
    items = [
        (page, list_least_confident_lines(page.content.text, _LINES_PER_PAGE)) for page in pages
    ]
    return renderer.render_template(
        "volume_quality", volume=volume, pages=Paginated(items, total, offset, _WORST_PAGE_COUNT)
    )


def _build_chart_point(volume: Volume, metric: str) -> _ChartPoint | None:
    score, y_value = (
        (volume.mean_score, volume.class_distance)
        if metric == "classes"
        else (volume.text_quality, volume.page_count)
    )
    return None if score is None else _ChartPoint(volume, score, y_value)
