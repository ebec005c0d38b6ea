"""JSON responses encoded by msgspec. FastAPI's encoder would cost more than the queries."""

from collections.abc import Callable, Mapping
from typing import Any, get_args, get_origin, get_type_hints

import msgspec
from fastapi import Request, Response
from fastapi.routing import APIRoute

from app.server.etags import compute_etag, is_not_modified

PRESENTATION_3_MEDIA_TYPE = (
    'application/ld+json;profile="http://iiif.io/api/presentation/3/context.json"'
)

encode_json = msgspec.json.Encoder().encode


class JsonResponse[T](Response):
    """A response whose type parameter is checked by mypy and published in OpenAPI."""

    media_type = "application/json"

    def __init__(
        self, content: T, status_code: int = 200, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(encode_json(content), status_code, headers)


class TypedRoute(APIRoute):
    """A route whose endpoint may return `JsonResponse[T]`, which FastAPI then sends unvalidated."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.json_type = _find_json_type(endpoint)
        if self.json_type is not None:
            options["response_model"] = None
        super().__init__(path, endpoint, **options)


def _find_json_type(endpoint: Callable[..., Any]) -> Any:
    """Return `T` if `endpoint` returns `JsonResponse[T]`, alone or in a union, otherwise `None`."""
    return_type = get_type_hints(endpoint).get("return")
    for candidate in (return_type, *get_args(return_type)):
        if get_origin(candidate) is JsonResponse:
            return get_args(candidate)[0]
    return None


def build_conditional_response(
    request: Request, document: Any, media_type: str = PRESENTATION_3_MEDIA_TYPE
) -> Response:
    """Respond with JSON that clients may cache but must revalidate, since ingest adds text."""
    body = encode_json(document)
    headers = {"ETag": compute_etag(body), "Cache-Control": "no-cache"}
    if is_not_modified(request, headers["ETag"]):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=media_type)
