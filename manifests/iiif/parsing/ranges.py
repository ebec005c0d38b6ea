"""Parsing of a manifest's ranges, which are flat in version 2, nested in 3, and may have cycles."""

from collections.abc import Iterator, Mapping
from typing import Any

from manifests.iiif.json_access import as_objects, get_first_object, get_id, get_type, omit_empty
from manifests.iiif.parsing.metadata import parse_description
from manifests.iiif.selectors import parse_selector
from manifests.iiif.source import Json, SourcePage
from manifests.iiif.url_normalization import strip_scheme

MAX_RANGE_DEPTH = 30
_CHILD_KEYS = ("items", "canvases", "ranges")


def parse_page_reference(node: Json, pages: Mapping[str, SourcePage]) -> Json | None:
    """`pages` is keyed by declared canvas id, without its scheme."""
    declared_id = strip_scheme(
        get_id(get_first_object(node.get("source") or node.get("full")) or node)
    )
    page = pages.get(declared_id) or pages.get(declared_id.partition("#")[0])
    if page is None:
        return None
    return omit_empty(type="Canvas", key=page.key, place=parse_selector(node, page.size))


def parse_ranges(
    structures: Any, pages: Mapping[str, SourcePage], base_url: str
) -> tuple[Json, ...]:
    """Each range appears once, under its first parent. Ranges without pages are omitted."""
    roots = as_objects(structures)
    all_nodes = list(_iterate_descendants(roots))
    # Ids repeat and are often missing, so nodes are keyed by object identity.
    definitions: dict[str, Json] = {}
    for node in sorted(all_nodes, key=lambda node: not _has_children(node)):
        if get_id(node) and (_has_children(node) or "label" in node):
            definitions.setdefault(get_id(node), node)

    def get_definition(node: Json) -> Json:
        return node if _has_children(node) else definitions.get(get_id(node), node)

    children = {id(node): _get_children(node) for node in all_nodes}
    for node in roots:
        if parent := definitions.get(get_id(get_first_object(node.get("within")))):
            children[id(parent)].append(node)

    def parse_range(node: Json, depth: int) -> Json | None:
        if get_type(node) == "canvas" or depth > MAX_RANGE_DEPTH:
            return None
        items = []
        for child in children.pop(id(node), ()):
            reference = None if get_type(child) == "range" else parse_page_reference(child, pages)
            if item := reference or parse_range(get_definition(child), depth + 1):
                items.append(item)
        if not items:
            return None
        label = {"en": ["Contents"]}
        return {
            "type": "Range",
            "label": label,
            **parse_description(node, base_url),
            "items": items,
        }

    nested_ids = {
        id(get_definition(child))
        for parent, child_nodes in children.items()
        for child in child_nodes
        if id(get_definition(child)) != parent
    }
    # Nested ranges come last, and become roots only if a cycle made them unreachable.
    ordered = sorted(roots, key=lambda node: id(node) in nested_ids)
    return tuple(parsed for node in ordered if (parsed := parse_range(node, 0)))


def _has_children(node: Json) -> bool:
    return any(node.get(key) for key in ("members", *_CHILD_KEYS))


def _get_children(node: Json) -> list[Json]:
    # Version 2.1 lists the same children twice, of which `members` has the order.
    keys = ("members",) if node.get("members") else _CHILD_KEYS
    return [child for key in keys for child in as_objects(node.get(key))]


def _iterate_descendants(nodes: list[Json]) -> Iterator[Json]:
    for _ in range(MAX_RANGE_DEPTH + 1):
        yield from nodes
        nodes = [child for node in nodes for child in _get_children(node)]
