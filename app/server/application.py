"""The FastAPI application factory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from importlib.metadata import metadata
from urllib.parse import urlsplit

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.middleware.gzip import GZipMiddleware
from starlette.middleware.gzip import DEFAULT_EXCLUDED_CONTENT_TYPES
from starlette.types import Lifespan

from app.context import AppContext
from app.routes import api, iiif, web
from app.server.admission import AdmissionMiddleware
from app.server.error_handlers import register_error_handlers
from app.server.metrics import MetricsMiddleware
from app.server.middleware import HeadRequestMiddleware, SecurityMiddleware, StripPrefixMiddleware
from app.server.openapi import TypedApi
from app.web.assets import StaticAssets


def create_app(context: AppContext, lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    @asynccontextmanager
    async def run_lifespan(app: FastAPI) -> AsyncIterator[None]:
        try:
            async with lifespan(app) if lifespan else nullcontext():
                yield
        finally:
            await asyncio.to_thread(context.inference.close)

    project = metadata("rubricator")
    app = TypedApi(
        title="Rubricator",
        summary=project["Summary"],
        version=project["Version"],
        docs_url=None,
        redoc_url=None,
        lifespan=run_lifespan,
        servers=[{"url": context.urls.base_url}],
        redirect_slashes=False,
    )
    app.state.context = context
    for router in (*api.ROUTERS, *iiif.ROUTERS, web.router):
        app.include_router(router)
    app.mount("/static", StaticAssets())
    register_error_handlers(app)
    app.add_middleware(AdmissionMiddleware, context=context)
    app.add_middleware(
        GZipMiddleware,
        minimum_size=2000,
        compresslevel=1,
        exclude_content_types=(*DEFAULT_EXCLUDED_CONTENT_TYPES, "application/pdf"),
    )
    app.add_middleware(
        CORSMiddleware,
        allow_origins=["*"],
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=["ETag", "Link", "Location", "Allow", "Content-Location", "Accept-Post"],
    )
    app.add_middleware(SecurityMiddleware)
    app.add_middleware(MetricsMiddleware)
    app.add_middleware(HeadRequestMiddleware)
    app.add_middleware(StripPrefixMiddleware, prefix=urlsplit(context.urls.base_url).path)
    return app
