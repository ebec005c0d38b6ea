"""Parse the info.json of an image service, for Image API versions 1 to 3."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

from manifests.iiif.parsing.services import parse_auth_services
from manifests.iiif.source import ImageService
from manifests.iiif.url_normalization import strip_scheme
from models.imaging.decoding import MAX_PIXELS
from models.page import Size
from workers.http.errors import RequestRejectedError


@dataclass(frozen=True, slots=True)
class Tiling:
    tile_size: Size
    scale_factors: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class ServiceInfo:
    id: str
    version: int
    size: Size
    supports_scaling: bool
    """Whether it serves arbitrary widths and regions, not only the listed ones."""
    sizes: tuple[Size, ...] = ()
    """In ascending order of width."""
    tilings: tuple[Tiling, ...] = ()
    max_width: float = math.inf
    max_height: float = math.inf
    max_area: float = MAX_PIXELS
    requires_auth: bool = False
    """Whether it declares an authentication service."""
    is_degraded: bool = False
    """Whether this is the degraded alternative to a service that requires authentication."""

    def allows_size(self, size: Size) -> bool:
        fits = size.width <= self.max_width and size.height <= self.max_height
        return fits and size.width * size.height <= self.max_area


def parse_service_info(data: bytes, service: ImageService, final_url: str) -> ServiceInfo:
    try:
        info = json.loads(data)
    except ValueError, RecursionError:
        info = None
    if not (size := _parse_size(info)):
        raise RequestRejectedError(f"{final_url} is not an info.json with a width and height.")
    profile = json.dumps(info.get("profile", ""))
    # Version 2 keeps limits and extra features inside `profile`, and version 3 at the top.
    details: dict[str, Any] = {}
    for part in (*_ensure_list(info.get("profile")), info):
        details |= part if isinstance(part, dict) else {}
    features = _ensure_list(details.get("supports")) + _ensure_list(details.get("extraFeatures"))
    level_match = re.search(r"level(\d)", profile)
    level = int(level_match[1]) if level_match else service.level
    sizes = set(filter(None, map(_parse_size, _ensure_list(info.get("sizes")))))
    max_width = _parse_positive_int(details.get("maxWidth")) or math.inf
    service_id = _resolve_service_id(info, service, final_url)
    declares_auth = bool(parse_auth_services(info.get("service"), final_url))
    return ServiceInfo(
        id=service_id,
        version=_detect_version(info, profile) or service.version or 2,
        size=size,
        supports_scaling=level != 0 or "sizeByW" in features,
        sizes=tuple(sorted((s for s in sizes if s.width <= size.width), key=lambda s: s.width)),
        tilings=_parse_tilings(info),
        max_width=max_width,
        max_height=_parse_positive_int(details.get("maxHeight")) or max_width,
        max_area=min(_parse_positive_int(details.get("maxArea")) or MAX_PIXELS, MAX_PIXELS),
        requires_auth=declares_auth,
        is_degraded=declares_auth
        and strip_scheme(final_url) != strip_scheme(f"{service.id}/info.json"),
    )


def _resolve_service_id(info: dict[str, Any], service: ImageService, final_url: str) -> str:
    """Use the declared id only if a redirect led to it, because it may be an internal backend."""
    final_id = final_url.removesuffix("/info.json")
    declared_id = str(info.get("id") or info.get("@id")).rstrip("/")
    return (
        final_id if final_id.partition("://")[2] == declared_id.partition("://")[2] else service.id
    )


def _detect_version(info: dict[str, Any], profile: str) -> int | None:
    for text in (str(info.get("@context")), str(info.get("type")), profile):
        if match := re.search(r"api/image/([123])|ImageService([123])|stanford\.edu/iiif", text):
            return int(match[1] or match[2] or 1)
    return None


def _parse_tilings(info: dict[str, Any]) -> tuple[Tiling, ...]:
    version_1 = {
        "width": info.get("tile_width"),
        "height": info.get("tile_height"),
        "scaleFactors": info.get("scale_factors"),
    }
    tilings = []
    for entry in (*_ensure_list(info.get("tiles")), version_1):
        if isinstance(entry, dict) and (width := _parse_positive_int(entry.get("width"))):
            factors = tuple(
                filter(None, map(_parse_positive_int, _ensure_list(entry.get("scaleFactors"))))
            )
            tile_size = Size(width, _parse_positive_int(entry.get("height")) or width)
            tilings.append(Tiling(tile_size, factors or (1,)))
    return tuple(tilings)


def _parse_size(value: object) -> Size | None:
    if not isinstance(value, dict):
        return None
    width = _parse_positive_int(value.get("width"))
    height = _parse_positive_int(value.get("height"))
    return Size(width, height) if width and height else None


def _parse_positive_int(value: Any) -> int | None:
    try:
        number = int(float(value))
    except TypeError, ValueError, OverflowError:
        return None
    return number if 0 < number < 2**31 else None


def _ensure_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
