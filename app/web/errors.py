"""HTML error pages for browser requests."""

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from app.web.rendering import PageRenderer

_HEADINGS = {
    403: "Access denied",
    404: "Not found",
    410: "Deleted",
    500: "Internal server error",
    503: "Service unavailable",
}


def accepts_html(request: Request) -> bool:
    is_api_path = request.scope["path"].startswith(("/api/", "/iiif/", "/static/"))
    return "text/html" in request.headers.get("accept", "") and not is_api_path


def render_error_page(request: Request, status: int, detail: str) -> Response:
    fallback_renderer = PageRenderer(request, request.app.state.context, None)
    renderer: PageRenderer = getattr(request.state, "renderer", fallback_renderer)
    if status == 401:
        return RedirectResponse(renderer.sign_in_url, 303)
    heading = _HEADINGS.get(status, "Request failed")
    return renderer.render_template("error", status, heading=heading, detail=detail, code=status)
