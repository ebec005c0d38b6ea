"""Run OCR on one uploaded image."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError

from app.exports.formats import OcrResponseFormatName
from app.schemas import OcrResponse
from app.server.auth import AppContextDep, EditorDep
from app.server.responses import JsonResponse, TypedRoute
from app.server.uploads import IMAGE_REQUEST_BODY, read_uploaded_image
from manifests.export_formats import get_export_format, list_page_formats
from models.page import Material

router = APIRouter(prefix="/api", tags=["Text"], route_class=TypedRoute)

_EXPORT_CONTENT: dict[str, dict[str, str]] = {
    export_format.media_type: {} for export_format in list_page_formats()
}


class OcrRequestOptions(BaseModel):
    lang: list[str] = Field([], description="Such as eng, or fra+lat. Detected by default.")
    material: Material = "print"
    format: OcrResponseFormatName = "json"


@router.post(
    "/ocr", openapi_extra=IMAGE_REQUEST_BODY, responses={200: {"content": _EXPORT_CONTENT}}
)
async def recognize_upload(
    request: Request,
    context: AppContextDep,
    _: EditorDep,
    options: Annotated[OcrRequestOptions, Query()],
) -> JsonResponse[OcrResponse] | Response:
    """Recognize the text of a page, with boxes in image pixels. Nothing is stored."""
    data, fields = await read_uploaded_image(request)
    languages = [fields.pop("lang")] if "lang" in fields else options.lang
    try:
        options = OcrRequestOptions.model_validate(options.model_dump() | fields)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error
    if options.format == "json":
        return JsonResponse(
            await context.inference.recognize_image(data, options.material, languages)
        )
    body = await context.inference.export_image_text(
        data, options.material, languages, options.format
    )
    return Response(body, media_type=get_export_format(options.format).media_type)
