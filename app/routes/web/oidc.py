"""Sign-in through an OpenID Connect provider."""

import logging
import secrets
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from app.context import AppContext
from app.role_rules import get_user_name, select_role
from app.server.admission import enter_work_category
from app.web.auth_cookie import build_cookie_attributes, redirect_signed_in
from app.web.rendering import RendererDep
from models.errors import BadInputError, NotFoundError
from store.tokens import Role, create_session

if TYPE_CHECKING:
    from app.services.oidc import OidcClient

router = APIRouter()

_CALLBACK_PATH = "/sign-in/oidc/callback"
# It binds the flow to the browser that started it, and so needs no signature.
_FLOW_COOKIE_NAME = "rubricator_flow"
_FLOW_COOKIE_SECONDS = 900
_FLOW_KEYS = {"state", "nonce", "code_verifier", "next"}
_MAX_NEXT_LENGTH = 1000

log = logging.getLogger(__name__)


@router.get("/sign-in/oidc")
async def start_oidc_sign_in(renderer: RendererDep, next: str = "/") -> Response:
    await enter_work_category(renderer.request, "sign_in")
    flow = await (await run_in_threadpool(_get_client, renderer.context)).start_sign_in()
    response = RedirectResponse(flow.pop("url"), 303, {"Cache-Control": "no-store"})
    flow["next"] = next if len(next) <= _MAX_NEXT_LENGTH else "/"
    response.set_cookie(
        _FLOW_COOKIE_NAME,
        urlencode(flow),
        _FLOW_COOKIE_SECONDS,
        **build_cookie_attributes(renderer),
    )
    return response


@router.get(_CALLBACK_PATH)
async def finish_oidc_sign_in(renderer: RendererDep, state: str = "", code: str = "") -> Response:
    await enter_work_category(renderer.request, "sign_in")
    context = renderer.context
    client = await run_in_threadpool(_get_client, context)
    flow = dict(parse_qsl(renderer.request.cookies.get(_FLOW_COOKIE_NAME, "")))
    if flow.keys() != _FLOW_KEYS or not secrets.compare_digest(
        flow["state"].encode(), state.encode()
    ):
        raise BadInputError("This sign-in has expired or began in another browser. Sign in again.")
    if not code:
        raise HTTPException(403, "The sign-in was cancelled, or your institution refused it.")
    claims = await client.fetch_claims(code, flow["nonce"], flow["code_verifier"])
    name = get_user_name(claims)
    if not (role := select_role(context.settings.oidc_roles, claims)):
        log.warning("RUBRICATOR_OIDC_ROLES matches no claim of %r: %s", name, sorted(claims))
        raise HTTPException(403, f"The account {name} has no role here. Ask an administrator.")
    secret = await run_in_threadpool(_store_session, context, name, role)
    response = redirect_signed_in(renderer, secret, flow["next"])
    response.delete_cookie(_FLOW_COOKIE_NAME, **build_cookie_attributes(renderer))
    return response


@lru_cache(1)
def _get_client(context: AppContext) -> OidcClient:
    if not context.settings.oidc_issuer or context.read_only:
        raise NotFoundError("This server has no sign-in through an institution.")
    from app.services.oidc import OidcClient  # Authlib is too slow to import at startup.

    return OidcClient(context.settings, context.urls.base_url + _CALLBACK_PATH)


def _store_session(context: AppContext, name: str, role: Role) -> str:
    with context.database.write() as connection:
        return create_session(connection, name, role)
