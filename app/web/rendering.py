"""Template rendering, with the permissions and URL helpers of the current request."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, urlencode, urlsplit

from fastapi import Depends, HTTPException, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from app.context import AppContext
from app.server.auth import AppContextDep, Principal, PrincipalDep
from app.web import assets, csp, template_filters
from manifests.export_formats import EXPORT_FORMATS, list_page_formats
from manifests.iiif.rights import is_in_copyright
from manifests.iiif.url_builder import UrlBuilder
from models.page import ENTITY_TYPE_NAMES
from models.visibility import describe_privacy

OffsetQuery = Annotated[int, Query(ge=0, lt=2**31)]
FilterQuery = Annotated[str, Query(max_length=200)]
PageClassQuery = Annotated[str, Query(alias="class")]

_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")


class PageRenderer:
    def __init__(self, request: Request, context: AppContext, principal: Principal | None) -> None:
        """`principal` is `None` when rendering an error that occurred before authentication."""
        self.request, self.context, self.principal = request, context, principal
        self.root = urlsplit(context.urls.base_url).path
        role = principal and principal.role
        self.signed_in = bool(principal and principal.can_view_private)
        self.is_editor = bool(principal and principal.is_editor)
        self.can_edit = self.is_editor and not context.read_only
        self.can_administer = self.can_edit and role == "admin"

    @property
    def current_path(self) -> str:
        """The path and query string of the request, relative to the base URL."""
        path, query = quote(self.request.scope["path"]), self.request.query_params
        return f"{path}?{query}" if query else path

    @property
    def sign_in_url(self) -> str:
        if self.request.scope["path"] in ("/", "/sign-in", "/sign-out"):
            return f"{self.root}/sign-in"
        return f"{self.root}/sign-in?{urlencode({'next': self.current_path})}"

    def build_query_string(self, **overrides: Any) -> str:
        """Return the current query string with `overrides`. `offset` is reset unless overridden."""
        query = self.request.query_params
        values = {name: query.getlist(name) for name in query} | {"offset": None} | overrides
        return "?" + urlencode({name: value for name, value in values.items() if value}, doseq=True)

    def redirect_to(self, path: str) -> RedirectResponse:
        return RedirectResponse(self.root + path, 303, {"Cache-Control": "no-store"})

    def render_template(
        self, template: str, status: int = 200, policy: str = csp.STRICT_POLICY, **values: Any
    ) -> HTMLResponse:
        fonts = filter(
            None, (assets.get_vendored_url(font, self.root) for font in assets.FONT_PACKAGES)
        )
        html = (
            _get_template_environment()
            .get_template(f"{template}.html")
            .render(values, renderer=self, root=self.root, urls=UrlBuilder(self.root), fonts=fonts)
        )
        headers = {
            "Content-Security-Policy": policy,
            # Under no-referrer, a form would send `Origin: null`, and fail the CSRF check.
            "Referrer-Policy": "same-origin",
            "Cache-Control": "no-store" if self.signed_in else "no-cache",
            "Vary": "Cookie",
        }
        return HTMLResponse(html, status, headers)


async def _create_renderer(
    request: Request, context: AppContextDep, principal: PrincipalDep
) -> PageRenderer:
    renderer = request.state.renderer = PageRenderer(request, context, principal)
    base = urlsplit(context.urls.base_url)
    aliases = {f"{name}:{base.port}" if base.port else name for name in _LOOPBACK_HOSTS}
    # Manifests use the base URL's host, which does not get cookies set on other loopback names.
    if base.netloc in aliases and request.headers.get("host") in aliases - {base.netloc}:
        raise HTTPException(
            307, headers={"Location": context.urls.base_url + renderer.current_path}
        )
    return renderer


RendererDep = Annotated[PageRenderer, Depends(_create_renderer)]


@cache
def _get_template_environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent.parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(template_filters.FILTERS)
    environment.tests["http_url"] = template_filters.is_http_url
    environment.tests["in_copyright"] = is_in_copyright
    environment.globals["describe_privacy"] = describe_privacy
    environment.globals["entity_types"] = ENTITY_TYPE_NAMES
    environment.globals["export_formats"] = EXPORT_FORMATS
    environment.globals["page_formats"] = list_page_formats()
    return environment
