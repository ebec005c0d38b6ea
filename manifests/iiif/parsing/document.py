"""The lenient parser of manifests and collections, for Presentation 1, 2 and 3."""

import re
from collections import Counter
from urllib.parse import quote, urlsplit

from msgspec.structs import replace

from manifests.iiif.json_access import (
    as_list,
    as_objects,
    as_string,
    get_first_object,
    get_id,
    get_type,
    omit_empty,
    parse_json,
    parse_language_map,
    select_text,
)
from manifests.iiif.parsing import metadata
from manifests.iiif.parsing.canvases import has_image, parse_canvas
from manifests.iiif.parsing.credentials import remove_credentials
from manifests.iiif.parsing.ranges import parse_page_reference, parse_ranges
from manifests.iiif.parsing.resources import parse_links
from manifests.iiif.parsing.services import has_auth, parse_auth_services
from manifests.iiif.query_strings import strip_undeclared_query
from manifests.iiif.source import CollectionMember, Json, SourceCollection, SourcePage, SourceVolume
from manifests.iiif.url_normalization import resolve_url, strip_credentials, strip_scheme
from models.errors import BadInputError, LimitError

MAX_CANVASES = 50_000
MAX_MEMBERS = 500_000
"""The limit for one collection document."""
MAX_COLLECTION_DEPTH = 12

_FILE_SIGNATURES = {
    rb"\s*$": "is empty",
    rb"\xff\xd8\xff|\x89PNG|GIF8|II[*+]\x00|MM\x00[*+]|RIFF....WEBP|....jP  ": "is an image",
    rb"%PDF-": "is a PDF",
    rb"PK\x03\x04|\x1f\x8b": "is a compressed file",
    rb"\s*<.*?\b(?:html|head|body|script|div)\b": "is a web page",
    rb"\s*<": "is an XML file",
}
_MANIFEST_HINT = "Look for the IIIF logo or a manifest link on the library's page for the item."
_KIND_BY_ITEMS = {"canvas": "manifest", "manifest": "collection", "collection": "collection"}
_MEMBER_KEYS = ("items", "members", "collections", "manifests")
_NEXT_PAGE = re.compile(r"next(?: page)?", re.IGNORECASE)


def parse_document(data: bytes, url: str) -> SourceVolume | SourceCollection:
    """`url` is the final URL after redirects, or the name of an uploaded file."""
    return parse_root_node(load_root_node(data, url), url)


def load_root_node(data: bytes, url: str) -> Json:
    start = data[:2000].removeprefix(b"\xef\xbb\xbf")
    for signature, file_type in _FILE_SIGNATURES.items():
        if re.match(signature, start, re.DOTALL | re.IGNORECASE) and (
            start.strip() or start == data
        ):
            raise BadInputError(
                f"{url} {file_type}, not a IIIF manifest or collection. {_MANIFEST_HINT}"
            )
    document = parse_json(data, url)
    if isinstance(document, list) and len(document) == 1:
        document = document[0]
    return document if isinstance(document, dict) else {}


def parse_root_node(node: Json, url: str) -> SourceVolume | SourceCollection:
    base_url = strip_credentials(resolve_url(url, "") or resolve_url(get_id(node), "") or "")
    base_url = strip_undeclared_query(base_url, get_id(node))
    kind = get_type(node)
    if kind not in ("manifest", "collection", "range", "sequence"):
        kind = _KIND_BY_ITEMS.get(get_type(get_first_object(node.get("items"))), kind)
    if kind == "manifest" or node.get("sequences"):
        return remove_credentials(_parse_manifest(node, url, base_url), url)
    if kind == "collection" or (not kind and ("manifests" in node or "collections" in node)):
        return _parse_collection(node, url, base_url)
    raise BadInputError(
        f"{url} is {_describe_json_type(node)}, not a IIIF manifest or collection. {_MANIFEST_HINT}"
    )


def _describe_json_type(node: Json) -> str:
    kind = get_type(node)
    hints = " ".join(as_string(node.get(key)) for key in ("protocol", "@context", "profile"))
    if "/image" in hints:
        return "the description of one image (info.json)"
    if kind.startswith("annotation"):
        return "an annotation document"
    if kind in ("canvas", "range", "sequence"):
        return f"one {kind} of a manifest"
    return "JSON of another kind"


def _parse_manifest(node: Json, url: str, base_url: str) -> SourceVolume:
    sequences = as_objects(node.get("sequences"))
    items = as_list(node.get("items"))
    if not sequences and get_type(get_first_object(items)) == "sequence":
        sequences = as_objects(items)
    sequence = next(filter(_get_canvases, sequences), {})
    canvases = _get_canvases(sequence) or (
        [] if get_type(get_first_object(items)) == "sequence" else items
    )
    if len(canvases) > MAX_CANVASES:
        raise LimitError(f"{url} has {len(canvases):,} canvases; the limit is {MAX_CANVASES:,}.")
    nodes = [get_first_object(canvas) for canvas in canvases]
    pages = _make_identifiers_unique(
        [parse_canvas(canvas, index, base_url) for index, canvas in enumerate(nodes)]
    )
    if not pages:
        raise BadInputError(f"{url} is a manifest with no canvases, so it has no pages to read.")
    if not any(map(has_image, pages)):
        raise BadInputError(f"{url} has no page image to read. Its first canvas: {pages[0].skip}")
    pages_by_id: dict[str, SourcePage] = {}
    for canvas, page in zip(nodes, pages, strict=True):
        if declared_id := get_id(canvas):
            pages_by_id.setdefault(strip_scheme(declared_id), page)
    properties = _parse_root_description(node, url, base_url)
    properties |= omit_empty(
        viewingDirection=metadata.parse_viewing_direction(node)
        or metadata.parse_viewing_direction(sequence),
        behavior=properties.get("behavior") or metadata.parse_behaviors(sequence),
        rendering=properties.get("rendering", [])
        + parse_links(sequence.get("rendering"), base_url, "Text", "Download"),
        start=parse_page_reference(
            get_first_object(node.get("start") or sequence.get("startCanvas")), pages_by_id
        ),
        services=parse_auth_services(
            as_list(node.get("services")) + as_list(node.get("service")), base_url
        ),
    )
    paintings = (painting for page in pages for painting in page.canvas.get("paintings", ()))
    return SourceVolume(
        label=select_text(properties["label"]),
        pages=tuple(pages),
        shelfmark=metadata.find_shelfmark(properties),
        institution=metadata.find_institution(properties),
        declared_id=resolve_url(get_id(node), base_url),
        description=properties,
        ranges=parse_ranges(node.get("structures"), pages_by_id, base_url),
        restricted=has_auth(properties) or any(map(has_auth, paintings)),
        repairs=(f"Only one of {len(sequences)} sequences is used.",) * (len(sequences) > 1),
    )


def _get_canvases(sequence: Json) -> list[object]:
    return as_list(sequence.get("canvases") or sequence.get("items"))


def _parse_root_description(node: Json, url: str, base_url: str) -> Json:
    return (
        {"label": parse_language_map(base_url or url) or {"en": ["Untitled"]}}
        | metadata.parse_description(node, base_url)
        | omit_empty(
            partOf=parse_links(node.get("partOf") or node.get("within"), base_url, "Collection")
        )
    )


def _make_identifiers_unique(pages: list[SourcePage]) -> list[SourcePage]:
    ids = Counter(page.canvas_id and strip_scheme(page.canvas_id) for page in pages)
    keys: Counter[str] = Counter()
    for index, page in enumerate(pages):
        keys[page.key] += 1
        if keys[page.key] > 1:
            page = replace(page, key=f"{page.key}-{keys[page.key]}")
        if page.canvas_id is None or ids[strip_scheme(page.canvas_id)] > 1:
            repair = "The canvas's id is missing, invalid or repeated, so it has a new one."
            page = replace(page, canvas_id=None, repairs=(*page.repairs, repair))
        pages[index] = page
    return pages


def _parse_collection(node: Json, url: str, base_url: str, depth: int = 0) -> SourceCollection:
    if depth >= MAX_COLLECTION_DEPTH:
        raise LimitError(f"Collections are nested more than {MAX_COLLECTION_DEPTH} deep.")
    children = [(child, key) for key in _MEMBER_KEYS for child in as_objects(node.get(key))]
    if len(children) > MAX_MEMBERS:
        raise LimitError(f"{url} has {len(children):,} members; the limit is {MAX_MEMBERS:,}.")
    members: dict[str, CollectionMember] = {}
    # Any page of a collection may link to `first`; follow it only from the top-level document.
    link = node.get("next") or (None if children or "prev" in node else node.get("first"))
    next_page = resolve_url(get_id(get_first_object(link)), base_url)
    for child, key in children:
        member_url, label = (
            resolve_url(get_id(child), base_url),
            select_text(parse_language_map(child.get("label"))),
        )
        is_collection = get_type(child) == "collection" or (
            key == "collections" and not get_type(child)
        )
        if is_collection and any(map(child.get, _MEMBER_KEYS)) and "next" not in child:
            # Another host's URL must not let this document overwrite that host's collection.
            is_own = member_url and urlsplit(member_url).netloc == urlsplit(base_url).netloc
            if not (member_url and is_own) or member_url == base_url or member_url in members:
                member_url = f"{url}#{quote(label)}"
                member_url += f"-{len(members)}" if member_url in members else ""
            embedded = _parse_collection(child, member_url, base_url, depth + 1)
            members[member_url] = CollectionMember(member_url, "collection", label, embedded)
            continue
        if member_url is None or member_url == base_url:
            continue
        if is_collection and next_page is None and _NEXT_PAGE.fullmatch(label):
            next_page = member_url
        else:
            members.setdefault(
                member_url,
                CollectionMember(member_url, "collection" if is_collection else "manifest", label),
            )
    properties = _parse_root_description(node, url, base_url)
    return SourceCollection(
        label=select_text(properties["label"]),
        members=tuple(members.values()),
        next_page=None if next_page == base_url else next_page,
        declared_id=resolve_url(get_id(node), base_url),
        description=properties,
    )
