"""The JSON API, the operational endpoints and the demo's files."""

from app.routes.api import (
    classify,
    collections,
    corrections,
    entities,
    ingests,
    ocr,
    operations,
    references,
    review,
    sample,
    search,
    sections,
    sync,
    tokens,
    unplaced,
    volumes,
)

ROUTERS = (
    search.router,
    volumes.router,
    collections.router,
    ingests.router,
    sync.router,
    corrections.router,
    unplaced.router,
    entities.router,
    sections.router,
    references.router,
    review.router,
    classify.router,
    ocr.router,
    tokens.router,
    operations.router,
    sample.router,
)
