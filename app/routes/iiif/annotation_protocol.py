"""Request parsing and response building for the W3C Web Annotation Protocol."""

from typing import Annotated

from fastapi import Depends, Request, Response

from app.server.auth import EditorDep
from app.server.etags import compute_etag, require_etag_match
from app.server.responses import build_conditional_response, encode_json
from manifests.iiif.annotation_protocol import ANNOTATION_MEDIA_TYPE, add_context
from manifests.iiif.json_access import get_id
from manifests.iiif.source import Json
from manifests.iiif.user_annotations import parse_annotation
from models.errors import BadInputError

VOLUME_CONTAINER_PATH = "/iiif/{volume}/annotations/"
CANVAS_CONTAINER_PATH = VOLUME_CONTAINER_PATH + "{page}/"
_RESOURCE_HEADERS = {
    "Link": '<http://www.w3.org/ns/ldp#Resource>; rel="type"',
    "Allow": "GET, HEAD, OPTIONS, PUT, DELETE",
    "Vary": "Accept",
}
ANNOTATION_REQUEST_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            media_type: {"schema": {"type": "object"}}
            for media_type in ("application/ld+json", "application/json")
        },
    }
}
"""For `openapi_extra`. The body is parsed without a model, so that unknown keys are preserved."""


async def _parse_annotation_body(request: Request, _: EditorDep) -> Json:
    return parse_annotation(await request.body())


AnnotationBodyDep = Annotated[Json, Depends(_parse_annotation_body)]


def build_read_response(request: Request, annotation: Json) -> Response:
    """Build the response to a `GET`."""
    response = build_conditional_response(request, add_context(annotation), ANNOTATION_MEDIA_TYPE)
    response.headers.update(_RESOURCE_HEADERS)
    return response


def require_current_annotation(
    annotation: Json, if_match: str | None, submitted: Json | None = None
) -> None:
    """Reject a write whose `if_match` is stale, or whose `submitted` body has another id."""
    require_etag_match(if_match, compute_etag(encode_json(add_context(annotation))))
    if submitted and (submitted_id := get_id(submitted)) not in ("", annotation["id"]):
        raise BadInputError(
            f"The annotation's id must stay {annotation['id']}, but is {submitted_id[:200]!r}."
        )


def build_write_response(annotation: Json, status: int = 200) -> Response:
    """Build the response to a `POST` or `PUT`."""
    body = encode_json(add_context(annotation))
    location_header = "Location" if status == 201 else "Content-Location"
    headers = _RESOURCE_HEADERS | {"ETag": compute_etag(body), location_header: annotation["id"]}
    return Response(body, status, headers, ANNOTATION_MEDIA_TYPE)
