"""IIIF Content Search 1 and 2: result lists and term lists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from urllib.parse import urlencode

from manifests.iiif.source import Json
from manifests.iiif.url_builder import SearchVersion, UrlBuilder
from manifests.search_hits import Completion, ContentSearchResults, Hit, HitPage

_CONTEXT_1 = "http://iiif.io/api/search/1/context.json"
_CONTEXT_2 = "http://iiif.io/api/search/2/context.json"


@dataclass(frozen=True, slots=True)
class ContentSearchRequest:
    """A request to a search service or to its autocomplete service."""

    urls: UrlBuilder
    version: SearchVersion
    service_url: str
    parameters: Mapping[str, str]
    """The supported query parameters, without the page number."""
    ignored: Sequence[str]
    across_volumes: bool

    def build_url(self, **overrides: str | int) -> str:
        query = urlencode({**self.parameters, **overrides})
        return f"{self.service_url}?{query}" if query else self.service_url


def build_search_response(request: ContentSearchRequest, results: ContentSearchResults) -> Json:
    return (
        _build_version_1_response(request, results)
        if request.version == 1
        else _build_version_2_response(request, results)
    )


def build_autocomplete_response(
    request: ContentSearchRequest, search_url: str, completions: Sequence[Completion]
) -> Json:
    ignored = {"ignored": request.ignored} if request.ignored else {}
    inherited = {name: value for name, value in request.parameters.items() if name == "motivation"}
    if request.version == 2:
        items = [
            {"value": term.text} | ({"total": term.page_count} if term.page_count else {})
            for term in completions
        ]
        page = {"@context": _CONTEXT_2, "id": request.build_url(), "type": "TermPage"}
        return page | ignored | {"items": items}
    terms = [
        {"match": term.text, "url": f"{search_url}?{urlencode({'q': term.text, **inherited})}"}
        | ({"count": term.page_count} if term.page_count else {})
        for term in completions
    ]
    page = {"@context": _CONTEXT_1, "@id": request.build_url(), "@type": "search:TermList"}
    return page | ignored | {"terms": terms}


def _build_version_1_response(request: ContentSearchRequest, results: ContentSearchResults) -> Json:
    resources: list[Json] = []
    hits = []
    for hit in results.hits:
        ids, targets = _build_ids_and_targets(request.urls, hit)
        for annotation_id, target, (text, _) in zip(ids, targets, hit.parts, strict=True):
            resources.append(
                {
                    "@id": annotation_id,
                    "@type": "oa:Annotation",
                    "motivation": _convert_motivation_to_version_1(hit.motivation),
                    # Mirador parses these and the snippets as HTML.
                    "resource": {"@type": "cnt:ContentAsText", "chars": escape(text, False)},
                    "on": _build_version_1_target(request, hit.page, target)
                    if request.across_volumes
                    else target,
                }
            )
        hits.append(
            {
                "@type": "search:Hit",
                "annotations": ids,
                "match": escape(hit.quote.match, False),
                "before": escape(hit.quote.before, False),
                "after": escape(hit.quote.after, False),
                **_build_approximation_flag(hit),
            }
        )
    links = _build_page_links(request, results)
    layer = {"@type": "sc:Layer", "total": results.total, "ignored": request.ignored or None}
    return _omit_none(
        {
            "@context": ["http://iiif.io/api/presentation/2/context.json", _CONTEXT_1],
            "@id": links["self"],
            "@type": "sc:AnnotationList",
            "within": _omit_none(layer | {end: links.get(end) for end in ("first", "last")}),
            "prev": links.get("prev"),
            "next": links.get("next"),
            "startIndex": results.start,
            "resources": resources,
            "hits": hits,
        }
    )


def _build_version_2_response(request: ContentSearchRequest, results: ContentSearchResults) -> Json:
    items: list[Json] = []
    matches = []
    for hit in results.hits:
        ids, targets = _build_ids_and_targets(request.urls, hit)
        for annotation_id, target, (text, _) in zip(ids, targets, hit.parts, strict=True):
            items.append(
                {
                    "id": annotation_id,
                    "type": "Annotation",
                    "motivation": hit.motivation,
                    "body": _build_body(text),
                    "target": _build_version_2_target(request, hit.page, target)
                    if request.across_volumes
                    else target,
                }
            )
        matches.append(_build_match_annotation(hit, ids))
    links = {
        name: {"id": url, "type": "AnnotationPage"}
        for name, url in _build_page_links(request, results).items()
    }
    collection = {
        "id": request.build_url(),
        "type": "AnnotationCollection",
        "first": links.get("first"),
        "last": links.get("last"),
    }
    # A hit across lines has several annotations, so the total belongs to the match collection.
    all_matches = {"id": f"{request.build_url()}#matches", "type": "AnnotationCollection"}
    match_page = {
        "type": "AnnotationPage",
        "partOf": _omit_none(all_matches | {"total": results.total}),
        "items": matches,
    }
    return _omit_none(
        {
            "@context": _CONTEXT_2,
            **links["self"],
            "ignored": request.ignored or None,
            "partOf": collection if "first" in links else None,
            "prev": links.get("prev"),
            "next": links.get("next"),
            "items": items,
            "annotations": [match_page],
        }
    )


def _build_match_annotation(hit: Hit, ids: list[str]) -> Json:
    """Build a highlighting annotation, with one target for each line that `hit` covers."""
    quotes = [{"exact": hit.quote.match if len(ids) == 1 else text} for text, _ in hit.parts]
    quotes[0]["prefix"], quotes[-1]["suffix"] = hit.quote.before, hit.quote.after
    targets = [
        {
            "type": "SpecificResource",
            "source": annotation_id,
            "selector": [{"type": "TextQuoteSelector", **quote}],
        }
        for annotation_id, quote in zip(ids, quotes, strict=True)
    ]
    return {
        "id": f"{ids[0]}#match",
        "type": "Annotation",
        "motivation": "contextualizing" if hit.note is None else "highlighting",
        "target": targets[0] if len(targets) == 1 else targets,
        **_build_approximation_flag(hit),
    }


def _build_approximation_flag(hit: Hit) -> Json:
    """Neither version has a property for this. Viewers ignore it, and show the page's reading."""
    return {"approximate": True} if hit.is_approximate else {}


def _build_ids_and_targets(urls: UrlBuilder, hit: Hit) -> tuple[list[str], list[str]]:
    page = hit.page
    page_url = urls.build_page_url(page.volume, page.number)
    targets = [f"{page.canvas_id or page_url}#xywh={box.xywh}" for _, box in hit.parts]
    if hit.note is not None:
        return [urls.build_note_url(page.volume, page.number, hit.note)], targets
    return [f"{page_url}/hits/{hit.key}-{line}" for line in range(len(targets))], targets


def _build_body(text: str) -> Json:
    """Escape text that could be markup: Clover renders even `text/plain` bodies as HTML."""
    if "<" in text:
        return {"type": "TextualBody", "value": escape(text, False), "format": "text/html"}
    return {"type": "TextualBody", "value": text, "format": "text/plain"}


def _convert_motivation_to_version_1(motivation: str) -> str:
    return "sc:painting" if motivation == "supplementing" else f"oa:{motivation}"


def _build_version_1_target(request: ContentSearchRequest, page: HitPage, target: str) -> Json:
    manifest = request.urls.build_manifest_url(page.volume)
    within = {"@id": manifest, "@type": "sc:Manifest", "label": page.volume_label}
    return {"@id": target, "within": within}


def _build_version_2_target(request: ContentSearchRequest, page: HitPage, target: str) -> Json:
    manifest = request.urls.build_manifest_url(page.volume)
    label = {"none": [page.volume_label]}
    return {"id": target, "partOf": {"id": manifest, "type": "Manifest", "label": label}}


def _build_page_links(
    request: ContentSearchRequest, results: ContentSearchResults
) -> dict[str, str]:
    if results.last_page == results.page == 1:
        return {"self": request.build_url()}
    neighbors = {"prev": results.page - 1, "next": results.page + 1}
    numbers = {"self": results.page, "first": 1, "last": results.last_page} | {
        name: number for name, number in neighbors.items() if 1 <= number <= results.last_page
    }
    return {name: request.build_url(page=number) for name, number in numbers.items()}


def _omit_none(document: Mapping[str, object]) -> Json:
    return {name: value for name, value in document.items() if value is not None}
