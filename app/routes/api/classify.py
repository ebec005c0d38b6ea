"""Classify one uploaded image."""

from fastapi import APIRouter, Request

from app.schemas import ClassificationResponse
from app.server.auth import AppContextDep, EditorDep
from app.server.responses import JsonResponse, TypedRoute
from app.server.uploads import IMAGE_REQUEST_BODY, read_uploaded_image

router = APIRouter(prefix="/api", tags=["Review"], route_class=TypedRoute)


@router.post("/classify", openapi_extra=IMAGE_REQUEST_BODY)
async def classify_upload(
    request: Request, context: AppContextDep, _: EditorDep, classifier: str | None = None
) -> JsonResponse[ClassificationResponse]:
    """Classify a page, by default with the classifier of its material. Nothing is stored."""
    data, fields = await read_uploaded_image(request)
    classifier_name = fields.get("classifier", classifier)
    return JsonResponse(await context.inference.classify_image(data, classifier_name))
