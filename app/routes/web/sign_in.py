"""Sign-in, sign-out and the token management page."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Response

from app.routes.web import oidc
from app.server.auth import AUTH_COOKIE_NAME, AdminDep, authenticate_token, require_same_origin
from app.web.auth_cookie import build_cookie_attributes, redirect_signed_in
from app.web.rendering import PageRenderer, RendererDep
from store.tokens import delete_session, list_tokens

router = APIRouter()
router.include_router(oidc.router)


@router.get("/sign-in")
def show_sign_in(
    renderer: RendererDep, token: str = "", next: str = "/", failed: bool = False
) -> Response:
    if token:
        return _sign_in_with_token(renderer, token, next)
    has_oidc = renderer.context.settings.oidc_issuer and not renderer.context.read_only
    return renderer.render_template("sign_in", next=next, failed=failed, has_oidc=has_oidc)


@router.post("/sign-in")
def sign_in(
    renderer: RendererDep,
    token: Annotated[str, Form()] = "",
    next: Annotated[str, Form()] = "/",
) -> Response:
    require_same_origin(renderer.request, renderer.context)
    # Accept a whole sign-in link as well as a bare token.
    return _sign_in_with_token(renderer, token.strip().rpartition("/sign-in?token=")[2], next)


@router.post("/sign-out")
def sign_out(renderer: RendererDep) -> Response:
    require_same_origin(renderer.request, renderer.context)
    secret = renderer.request.cookies.get(AUTH_COOKIE_NAME)
    if secret and renderer.signed_in and not renderer.context.read_only:
        with renderer.context.database.write() as connection:
            delete_session(connection, secret)
    response = renderer.redirect_to("/")
    response.delete_cookie(AUTH_COOKIE_NAME, **build_cookie_attributes(renderer))
    return response


@router.get("/tokens")
def show_tokens(renderer: RendererDep, _: AdminDep) -> Response:
    with renderer.context.database.read() as connection:
        return renderer.render_template("tokens", tokens=list_tokens(connection))


def _sign_in_with_token(renderer: PageRenderer, token: str, next: str) -> Response:
    """Always redirect, so that no rendered page has `token` in its URL."""
    if not (token.isascii() and authenticate_token(renderer.context, token).can_view_private):
        return renderer.redirect_to(f"/sign-in?{urlencode({'failed': 1, 'next': next})}")
    return redirect_signed_in(renderer, token, next)
