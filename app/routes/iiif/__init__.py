"""The IIIF APIs, the W3C Web Annotation Protocol and text exports."""

from app.routes.iiif import (
    annotation_containers,
    annotation_notes,
    annotation_pages,
    annotations,
    change_discovery,
    content_search,
    exports,
    images,
    presentation,
)

ROUTERS = (
    annotation_containers.router,
    annotation_notes.router,
    annotation_pages.router,
    annotations.router,
    change_discovery.router,
    content_search.router,
    exports.router,
    images.router,
    presentation.router,
)
