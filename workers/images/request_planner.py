"""Plan the Image API requests that can produce an image at a target size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from models.imaging.decoding import MAX_PIXELS
from models.imaging.transforms import get_longest_side, shrink_to_fit
from models.page import Box, Size
from workers.http.rate_limiter import LARGE_IMAGE_SIDE, RequestKind
from workers.http.urls import build_image_url
from workers.images.service_info import ServiceInfo, Tiling

MIN_WIDTH_FRACTION = 0.75
"""A single request is preferred to tiles if it gives this fraction of the target width."""
MAX_TILES = 1024


@dataclass(frozen=True, slots=True)
class TileRequest:
    url: str
    kind: RequestKind
    box: Box
    """The tile's position in the stitched image."""


@dataclass(frozen=True, slots=True)
class DownloadPlan:
    size: Size
    requests: tuple[TileRequest, ...]


def plan_downloads(info: ServiceInfo, target_size: Size) -> Iterator[DownloadPlan]:
    """Yield distinct plans, best first: one request before tiles, then undersized fallbacks."""
    seen = set()
    for plan in _generate_plans(info, target_size):
        if plan.requests not in seen:
            seen.add(plan.requests)
            yield plan


def _generate_plans(info: ServiceInfo, target_size: Size) -> Iterator[DownloadPlan]:
    listed_sizes = [size for size in info.sizes if info.allows_size(size)]
    larger_sizes = [size for size in listed_sizes if size.width >= target_size.width][:1]
    smaller_sizes = [size for size in reversed(listed_sizes) if size.width < target_size.width]
    if info.supports_scaling and not info.allows_size(target_size):
        smaller_sizes.insert(0, _compute_max_allowed_size(info))
    sufficient_sizes = [
        size for size in smaller_sizes if size.width >= target_size.width * MIN_WIDTH_FRACTION
    ][:1]
    grid = _select_tile_grid(info, target_size)

    if info.allows_size(target_size):
        if target_size == info.size:
            yield _plan_full_region(info, target_size, None)
        if info.supports_scaling:
            yield _plan_full_region(info, target_size, f"{target_size.width},")
    for size in larger_sizes:
        yield from _plan_listed_size(info, size)
    if grid and _count_tiles(info, *grid) == 1:
        yield from _plan_tiles(info, *grid)
    if info.allows_size(info.size):
        yield _plan_full_region(info, info.size, None)
    for size in sufficient_sizes:
        yield from _plan_listed_size(info, size)
    if grid:
        yield from _plan_tiles(info, *grid)
    for size in smaller_sizes[:2]:
        yield from _plan_listed_size(info, size)


def _get_size_templates(info: ServiceInfo) -> tuple[str, str]:
    """Return both size syntaxes: a static server supports one, not always the canonical one."""
    return ("{0},{1}", "{0},") if info.version == 3 else ("{0},", "{0},{1}")


def _plan_listed_size(info: ServiceInfo, size: Size) -> Iterator[DownloadPlan]:
    for template in _get_size_templates(info):
        yield _plan_full_region(info, size, template.format(size.width, size.height))


def _plan_full_region(info: ServiceInfo, size: Size, size_parameter: str | None) -> DownloadPlan:
    return DownloadPlan(
        size, (_build_request(info, "full", size_parameter, Box(0, 0, size.width, size.height)),)
    )


def _build_request(
    info: ServiceInfo, region: str, size_parameter: str | None, box: Box
) -> TileRequest:
    is_large = size_parameter is None or max(box.width, box.height) > LARGE_IMAGE_SIDE
    url = build_image_url(info.id, info.version, region, size_parameter)
    return TileRequest(url, "large" if is_large else "images", box)


def _compute_max_allowed_size(info: ServiceInfo) -> Size:
    width, height = info.size.width, info.size.height
    area_scale = math.sqrt(info.max_area / (width * height))
    scale = min(info.max_width / width, info.max_height / height, area_scale)
    return shrink_to_fit(info.size, int(get_longest_side(info.size) * scale))


def _select_tile_grid(info: ServiceInfo, target_size: Size) -> tuple[Size, int] | None:
    """Return the tile size and scale factor that reach `target_size` in the fewest requests."""
    tilings = [
        tiling
        for tiling in info.tilings
        if info.allows_size(tiling.tile_size) or not info.supports_scaling
    ]
    if info.supports_scaling:
        # Version 1 servers may declare the full image as one tile, and others declare no tiles.
        tilings = [
            tiling
            for tiling in tilings
            if get_longest_side(tiling.tile_size) < get_longest_side(target_size)
        ]
        side = int(min(LARGE_IMAGE_SIDE, info.max_width, info.max_height, math.sqrt(info.max_area)))
        tilings = tilings or [Tiling(Size(side, side), (1, 2, 4, 8, 16, 32))]
    grids = [
        (tiling.tile_size, factor)
        for tiling in tilings
        for factor in tiling.scale_factors
        if _count_tiles(info, tiling.tile_size, factor) <= MAX_TILES
        and info.size.width * info.size.height / factor**2 <= MAX_PIXELS
    ]
    return min(
        grids,
        key=lambda grid: (
            max(0, target_size.width - math.ceil(info.size.width / grid[1])),
            _count_tiles(info, *grid),
            -grid[1],
        ),
        default=None,
    )


def _count_tiles(info: ServiceInfo, tile_size: Size, factor: int) -> int:
    column_count = math.ceil(info.size.width / (tile_size.width * factor))
    return column_count * math.ceil(info.size.height / (tile_size.height * factor))


def _plan_tiles(info: ServiceInfo, tile_size: Size, factor: int) -> Iterator[DownloadPlan]:
    full_region = Box(0, 0, info.size.width, info.size.height)
    regions = [
        Box(x, y, tile_size.width * factor, tile_size.height * factor).clamp_to(info.size)
        for y in range(0, full_region.height, tile_size.height * factor)
        for x in range(0, full_region.width, tile_size.width * factor)
    ]
    for template in _get_size_templates(info):
        requests = []
        for region in regions:
            width, height = math.ceil(region.width / factor), math.ceil(region.height / factor)
            box = Box(region.x // factor, region.y // factor, width, height)
            region_parameter = "full" if region == full_region else region.xywh
            requests.append(
                _build_request(info, region_parameter, template.format(width, height), box)
            )
        yield DownloadPlan(Size(requests[-1].box.right, requests[-1].box.bottom), tuple(requests))
