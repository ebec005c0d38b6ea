"""Parsing of labels, metadata, rights and links of any version into Presentation 3."""

import re
from datetime import UTC, datetime
from typing import Any

from manifests.iiif.html_sanitizer import sanitize_text_or_html, to_plain_label
from manifests.iiif.json_access import (
    as_list,
    as_objects,
    as_string,
    get_id,
    omit_empty,
    parse_language_map,
    parse_number,
    select_text,
)
from manifests.iiif.parsing.resources import parse_images, parse_links
from manifests.iiif.source import Json
from manifests.iiif.url_normalization import resolve_url

_RIGHTS = re.compile(
    r"https?://(?:www\.)?(creativecommons\.org/(?:licenses|publicdomain)"
    r"|rightsstatements\.org/(?:vocab|page))(/[\w./-]*[\w/])",
    re.ASCII,
)
# The URLs of a license's translations and legal code are not its identifier.
_RIGHTS_PAGE = re.compile(r"(?:deed|legalcode)[\w.-]*$")
_BEHAVIORS = {
    *("auto-advance", "no-auto-advance", "repeat", "no-repeat", "unordered", "individuals"),
    *("continuous", "paged", "facing-pages", "non-paged", "multi-part", "together", "sequence"),
    *("thumbnail-nav", "no-nav", "hidden"),
}
_DIRECTIONS = {"left-to-right", "right-to-left", "top-to-bottom", "bottom-to-top"}
_SHELFMARK = re.compile(
    r"shelf.?mark|class.?mark|call.?(?:number|no|nr)|^cote\b|signatu+r[ae]?\b|segnatura|sygnatura"
)
_INSTITUTION = re.compile(
    r"institution|repository|^(?:holding )?library$|^biblioth[eè](?:k|que)$|^provider$|^owner$"
)
_MAX_NAME_LENGTH = 200
_DEFAULT_PROVIDER_LABEL = {"en": ["Provider"]}
_PROPERTIES = frozenset(
    {
        *("summary", "description", "metadata", "requiredStatement", "attribution", "rights"),
        *("license", "provider", "logo", "thumbnail", "navDate", "navPlace", "behavior"),
        *("viewingHint", "homepage", "related", "rendering", "seeAlso"),
    }
)


def parse_description(node: Json, base_url: str) -> Json:
    """Parse the properties that manifests, collections, canvases and ranges share."""
    description = omit_empty(label=parse_language_map(node.get("label")))
    # Most canvases have a label and nothing else.
    if _PROPERTIES.isdisjoint(node):
        return description
    rights, terms = _parse_rights(node.get("rights") or node.get("license"))
    description |= omit_empty(
        summary=parse_language_map(
            node.get("summary") or node.get("description"), sanitize_text_or_html
        ),
        metadata=_parse_metadata(node.get("metadata")) + terms,
        requiredStatement=_parse_required_statement(node),
        rights=rights,
        provider=_parse_providers(node, base_url),
        thumbnail=parse_images(node.get("thumbnail"), base_url),
        navDate=_parse_nav_date(node.get("navDate")),
        navPlace=_parse_nav_place(node.get("navPlace")),
        behavior=parse_behaviors(node),
        homepage=parse_links(
            node.get("homepage") or node.get("related"), base_url, "Text", "Home page"
        ),
        rendering=parse_links(node.get("rendering"), base_url, "Text", "Download"),
        seeAlso=parse_links(node.get("seeAlso"), base_url, "Dataset"),
    )
    return unify_link_types(description)


def unify_link_types(description: Json) -> Json:
    """Give each linked URL one type: Clover stops loading if a URL has two."""
    types: dict[str, str] = {}
    return description | {
        key: [link | {"type": types.setdefault(link["id"], link["type"])} for link in links]
        for key in ("seeAlso", "rendering", "homepage")
        if (links := description.get(key))
    }


def parse_behaviors(node: Json) -> list[str]:
    hints = (
        as_string(hint).lower() for hint in as_list(node.get("behavior") or node.get("viewingHint"))
    )
    return list(dict.fromkeys(hint for hint in hints if hint in _BEHAVIORS))


def parse_viewing_direction(node: Json) -> str | None:
    direction = as_string(node.get("viewingDirection")).lower()
    return direction if direction in _DIRECTIONS else None


def find_shelfmark(description: Json) -> str | None:
    return _find_metadata_value(description, _SHELFMARK)


def find_institution(description: Json) -> str | None:
    """Return the institution from the metadata, else the provider, else a short attribution."""
    names = [
        agent["label"]
        for agent in description.get("provider", ())
        if agent["label"] != _DEFAULT_PROVIDER_LABEL
    ]
    names.append(description.get("requiredStatement", {}).get("value", {}))
    short_names = (
        name
        for texts in names
        if 0 < len(name := to_plain_label(select_text(texts))) <= _MAX_NAME_LENGTH
    )
    return _find_metadata_value(description, _INSTITUTION) or next(short_names, None)


def _find_metadata_value(description: Json, label: re.Pattern[str]) -> str | None:
    for entry in description.get("metadata", ()):
        if any(label.search(text.lower()) for texts in entry["label"].values() for text in texts):
            value = to_plain_label(select_text(entry["value"]))
            if value and not value.startswith("http"):
                return value[:_MAX_NAME_LENGTH]
    return None


def _parse_metadata(value: Any) -> list[Json]:
    if isinstance(value, dict) and "value" not in value:
        # Some servers send an object: entries keyed by index, or values keyed by label.
        value = [
            entry
            if isinstance(entry, dict) and "value" in entry
            else {"label": key, "value": entry}
            for key, entry in value.items()
        ]
    entries = (entry if isinstance(entry, dict) else {"value": entry} for entry in as_list(value))
    return [pair for entry in entries if (pair := _parse_metadata_entry(entry, "Note"))]


def _parse_metadata_entry(entry: Json, default_label: str) -> Json | None:
    value = parse_language_map(entry.get("value"), sanitize_text_or_html)
    label = parse_language_map(entry.get("label")) or {"en": [default_label]}
    return {"label": label, "value": value} if value else None


def _parse_required_statement(node: Json) -> Json | None:
    statements = [*as_list(node.get("requiredStatement")), {"value": node.get("attribution")}]
    entries = (entry if isinstance(entry, dict) else {"value": entry} for entry in statements)
    pairs = [pair for entry in entries if (pair := _parse_metadata_entry(entry, "Attribution"))]
    for other in pairs[1:]:
        for tag, texts in other["value"].items():
            pairs[0]["value"].setdefault(tag, []).extend(texts)
    return pairs[0] if pairs else None


def _parse_rights(value: Any) -> tuple[str | None, list[Json]]:
    """Return the one URL that `rights` may hold, and a metadata entry for any other terms."""
    rights, other_terms = None, []
    for text in (text for texts in parse_language_map(value, str).values() for text in texts):
        match = _RIGHTS.search(text)
        if match and rights is None:
            rights = f"http://{match[1].replace('/page', '/vocab')}{match[2]}"
            rights = _RIGHTS_PAGE.sub("", rights)
            if match[0] == text:
                continue
        other_terms.append(text)
    return rights, _parse_metadata([{"label": {"en": ["Rights"]}, "value": other_terms}])


def _parse_providers(node: Json, base_url: str) -> list[Json]:
    agents = as_objects(node.get("provider"))
    if "logo" in node:
        agents = [{"logo": node["logo"], **(agents[0] if agents else {})}, *agents[1:]]
    providers = []
    for agent in agents:
        label = parse_language_map(agent.get("label"))
        homepage = parse_links(agent.get("homepage"), base_url, "Text", "Home page")
        logo = parse_images(agent.get("logo"), base_url)
        # An agent requires an id. Version 2 has none, so it is derived from a link.
        url = resolve_url(get_id(agent), base_url) or next(
            (f"{link['id'].partition('#')[0]}#provider" for link in homepage + logo),
            resolve_url("#provider", base_url) if label else None,
        )
        if url:
            see_also = parse_links(agent.get("seeAlso"), base_url, "Dataset")
            details = omit_empty(homepage=homepage, logo=logo, seeAlso=see_also)
            providers.append(
                {"id": url, "type": "Agent", "label": label or _DEFAULT_PROVIDER_LABEL, **details}
            )
    return providers


def _parse_nav_date(value: Any) -> str | None:
    try:
        nav_date = datetime.fromisoformat(as_string(value))
        nav_date = nav_date.astimezone(UTC) if nav_date.tzinfo else nav_date
    except ValueError, OverflowError:
        return None
    return f"{nav_date.replace(tzinfo=None).isoformat(timespec='seconds')}Z"


def _parse_nav_place(value: Any) -> Json | None:
    features = [
        {
            "type": "Feature",
            "properties": omit_empty(label=parse_language_map(properties.get("label"))),
            "geometry": {
                "type": to_plain_label(as_string(shape.get("type"))),
                "coordinates": coordinates,
            },
        }
        for collection in as_objects(value)
        for feature in as_objects(collection.get("features"))
        for properties in as_objects(feature.get("properties"))[:1] or [{}]
        for shape in as_objects(feature.get("geometry"))
        if isinstance(coordinates := _parse_coordinates(shape.get("coordinates")), list)
    ]
    return {"type": "FeatureCollection", "features": features} if features else None


def _parse_coordinates(value: Any, depth: int = 0) -> Any:
    if isinstance(value, list) and depth < 4:
        return [_parse_coordinates(item, depth + 1) for item in value]
    return parse_number(value)
