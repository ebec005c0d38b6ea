"""The cookie that holds a signed-in user's token or session."""

import re
from typing import Any

from fastapi import Response

from app.server.auth import AUTH_COOKIE_NAME
from app.web.rendering import PageRenderer
from store.tokens import COOKIE_LIFETIME

# Prevents open redirects: browsers treat //host and /\host as another origin, even with tabs or
# line breaks in between.
_LOCAL_PATH_PATTERN = re.compile(r"/(?![/\\])[!-~]*")


def redirect_signed_in(renderer: PageRenderer, secret: str, next: str) -> Response:
    response = renderer.redirect_to(next if _LOCAL_PATH_PATTERN.fullmatch(next) else "/")
    max_age = int(COOKIE_LIFETIME.total_seconds())
    response.set_cookie(AUTH_COOKIE_NAME, secret, max_age, **build_cookie_attributes(renderer))
    return response


def build_cookie_attributes(renderer: PageRenderer) -> dict[str, Any]:
    secure = renderer.context.urls.base_url.startswith("https:")
    return {"path": renderer.root or "/", "secure": secure, "httponly": True, "samesite": "lax"}
