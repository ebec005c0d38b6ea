"""Routes of the web pages. They only read: the pages' scripts write through the JSON API."""

from fastapi import APIRouter

from app.routes.web import (
    collections,
    entities,
    home,
    pages,
    quality,
    review,
    robots,
    search,
    sections,
    sign_in,
    unplaced,
    viewers,
    volumes,
)

ROUTERS = (
    home.router,
    search.router,
    volumes.router,
    sections.router,
    pages.router,
    collections.router,
    entities.router,
    quality.router,
    review.router,
    robots.router,
    unplaced.router,
    sign_in.router,
    viewers.router,
)

router = APIRouter(include_in_schema=False)
for _page_router in ROUTERS:
    router.include_router(_page_router)
