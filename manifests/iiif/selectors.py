"""Annotation selectors, independent of the canvas's id and scale.

A selector is `{"xywh": [x, y, width, height], "t": "0,5", "svg": SVG}`. Each key is optional.
"""

import re
from collections.abc import Iterator
from itertools import cycle
from typing import Any

from manifests.iiif.json_access import (
    as_objects,
    as_string,
    get_first_object,
    get_id,
    get_type,
    omit_empty,
    parse_number,
)
from manifests.iiif.source import Json
from models.geometry import build_region_box, rescale_box
from models.page import Box, Size

_XYWH = re.compile(r"xywh=(pixel:|percent:|pct:)?([^&#]+)")
_TIME = re.compile(r"(?:^|[#&])t=([\d.,]+)", re.ASCII)
_SHAPE = re.compile(r"<(?:svg:)?(path|polygon|polyline|rect|circle|ellipse|line)\b([^<>]*)")
_GEOMETRY = re.compile(r"""\s(d|points|[cr]?[xy]|[xy][12]|r|width|height)=["']([\w\s.,+-]*)["']""")
_TOKEN = re.compile(r"[A-DF-Za-df-z]|[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
# The axis of each number that follows a path command; the others take points.
_AXES = {"h": "x", "v": "y", "a": "xy...xy"}


def parse_selector(target: Any, canvas_size: Size | None) -> Json:
    node = get_first_object(target)
    source = get_first_object(node.get("source") or node.get("full"))
    fragments = [get_id(node).partition("#")[2], get_id(source).partition("#")[2]]
    shapes = ""
    for selector in _iterate_selectors(node):
        value = as_string(selector.get("value") or selector.get("chars"))
        if "svg" in get_type(selector) or value.startswith("<"):
            shapes += value
        elif get_type(selector) == "pointselector":
            fragments.append(
                f"xywh={parse_number(selector.get('x'))},{parse_number(selector.get('y'))},1,1"
            )
        else:
            fragments.append(value or f"xywh={as_string(selector.get('region'))}")
    fragment = "&".join(fragments)
    box, time = _parse_xywh(fragment, canvas_size), _TIME.search(fragment)
    return omit_empty(
        xywh=box and [box.x, box.y, box.width, box.height],
        t=time and time[1],
        svg=shapes and _rebuild_svg(shapes, 1, 1),
    )


def _iterate_selectors(node: Json) -> Iterator[Json]:
    for selector in as_objects(node.get("selector")):
        yield selector
        for key in ("default", "item", "items"):
            yield from as_objects(selector.get(key))


def _parse_xywh(fragment: str, canvas_size: Size | None) -> Box | None:
    for match in _XYWH.finditer(fragment):
        values = [
            value for part in match[2].split(",") if (value := parse_number(part)) is not None
        ]
        if len(values) != 4 or min(values[2:]) <= 0:
            continue
        x, y, width, height = values
        is_percent = match[1] in ("percent:", "pct:")
        if is_percent and canvas_size is None:
            continue
        box = build_region_box(x, y, width, height, canvas_size if is_percent else None)
        return box.clamp_to(canvas_size) if canvas_size else box
    return None


def get_selector_box(selector: Json) -> Box | None:
    return Box(*selector["xywh"]) if "xywh" in selector else None


def build_target(
    selector: Json, canvas_id: str, old_size: Size | None, new_size: Size | None
) -> str | Json:
    """Build a target from `selector`, rescaled from `old_size` to `new_size`."""
    if not selector:
        return canvas_id
    box, svg = get_selector_box(selector), selector.get("svg")
    if old_size and new_size:
        box = box and rescale_box(box, old_size, new_size)
        svg = svg and _rebuild_svg(
            svg, new_size.width / old_size.width, new_size.height / old_size.height
        )
    parts = omit_empty(xywh=box and box.xywh, t=selector.get("t"))
    fragment = "&".join(f"{name}={value}" for name, value in parts.items())
    if not svg:
        return f"{canvas_id}#{fragment}" if fragment else canvas_id
    published_selector: Any = {"type": "SvgSelector", "value": svg}
    if fragment:
        published_selector = [{"type": "FragmentSelector", "value": fragment}, published_selector]
    # Clover crashes on a source that is a string.
    source = {"id": canvas_id, "type": "Canvas"}
    return {"type": "SpecificResource", "source": source, "selector": published_selector}


def _rebuild_svg(svg: str, x_scale: float, y_scale: float) -> str:
    """Rebuild `svg` from its scaled shape geometry alone, which removes any script."""
    shapes = ""
    for name, attributes in _SHAPE.findall(svg):
        geometry = "".join(
            f' {key}="{_scale_attribute(key, value, x_scale, y_scale)}"'
            for key, value in dict(_GEOMETRY.findall(attributes)).items()
        )
        shapes += f"<{name}{geometry}/>"
    return shapes and f'<svg xmlns="http://www.w3.org/2000/svg">{shapes}</svg>'


def _scale_attribute(attribute: str, value: str, x_scale: float, y_scale: float) -> str:
    factors = {"x": x_scale, "y": y_scale, ".": 1.0}
    is_vertical = "y" in attribute or attribute == "height"
    axes = cycle("xy" if attribute in ("d", "points") else "y" if is_vertical else "x")
    tokens = []
    for token in _TOKEN.findall(value):
        if not token.isalpha():
            tokens.append(f"{round(float(token) * factors[next(axes)], 2):.10g}")
        elif attribute == "d":
            axes = cycle(_AXES.get(token.lower(), "xy"))
            tokens.append(token)
    return " ".join(tokens)
