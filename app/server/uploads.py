"""Parse a file upload: the raw request body, or the only file of a multipart form."""

from typing import Any

from fastapi import Request

from models.errors import BadInputError

_BINARY_SCHEMA = {"type": "string", "format": "binary"}


def describe_upload_body(media_type: str) -> dict[str, Any]:
    """Return a route's `openapi_extra` for a file of `media_type`, raw or in a form."""
    form_schema = {"type": "object", "properties": {"file": _BINARY_SCHEMA}}
    content = {
        media_type: {"schema": _BINARY_SCHEMA},
        "multipart/form-data": {"schema": form_schema},
    }
    return {"requestBody": {"required": True, "content": content}}


IMAGE_REQUEST_BODY = describe_upload_body("image/*")


async def read_uploaded_image(request: Request) -> tuple[bytes, dict[str, str]]:
    """Return the file's bytes and the form's text fields."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await request.body(), {}
    async with request.form() as form:
        files = [part for _, part in form.multi_items() if not isinstance(part, str)]
        if len(files) != 1:
            raise BadInputError(f"The form must contain exactly one file, but has {len(files)}.")
        fields = {name: part for name, part in form.items() if isinstance(part, str)}
        return await files[0].read(), fields
