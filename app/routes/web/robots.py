"""robots.txt. It leaves the pages, manifests and annotations open to search engines."""

from urllib.parse import urlsplit

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from app.server.auth import AppContextDep

router = APIRouter()

_DISALLOWED_PATHS = (
    *("/api/", "/search", "/sign-in", "/view/", "/quality", "/volumes/*/similar", "/iiif/image/"),
    *("/iiif/*/export/", "/iiif/*/search/", "/iiif/*/autocomplete/", "/iiif/*/image"),
)


@router.get("/robots.txt")
async def get_robots_txt(context: AppContextDep) -> PlainTextResponse:
    root = urlsplit(context.urls.base_url).path
    lines = ["User-agent: *", *(f"Disallow: {root}{path}" for path in _DISALLOWED_PATHS)]
    return PlainTextResponse("\n".join(lines) + "\n", headers={"Cache-Control": "max-age=86400"})
