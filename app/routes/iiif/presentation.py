"""IIIF Presentation 3 manifests and collections."""

import gzip
import threading
from typing import NamedTuple

from cachetools import LRUCache
from fastapi import APIRouter, Request, Response

from app.context import AppContext
from app.server.auth import AppContextDep, PrincipalDep
from app.server.etags import compute_etag, is_not_modified
from app.server.responses import PRESENTATION_3_MEDIA_TYPE, build_conditional_response, encode_json
from app.services.manifests import build_collection_document, build_volume_manifest
from store.volumes import Volume, get_volume

router = APIRouter(tags=["IIIF"])


class _CachedManifest(NamedTuple):
    revision: int
    etag: str
    compressed: bytes


_manifest_cache: LRUCache[tuple[AppContext, str], _CachedManifest] = LRUCache(
    32_000_000, getsizeof=lambda built: len(built.compressed)
)
_cache_lock = threading.Lock()
# Concurrent requests wait here and then hit the cache, so each revision is built once.
_build_lock = threading.Lock()


@router.get("/iiif/collection/{collection}", response_class=Response)
def get_iiif_collection(
    collection: str, request: Request, context: AppContextDep, principal: PrincipalDep
) -> Response:
    """Get a collection."""
    with context.database.read() as connection:
        document = build_collection_document(
            connection, collection, context.urls, principal.can_view_private
        )
    return build_conditional_response(request, document)


@router.get("/iiif/{volume}/manifest", response_class=Response)
def get_manifest(
    volume: str, request: Request, context: AppContextDep, principal: PrincipalDep
) -> Response:
    """Get a volume's manifest, which links to its annotations, search services and exports."""
    with context.database.read() as connection:
        stored = get_volume(connection, volume, principal.can_view_private)
    cached = _get_cached_manifest(context, stored) or _build_and_cache_manifest(context, stored)
    headers = {"ETag": cached.etag, "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
    if is_not_modified(request, cached.etag):
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(
            cached.compressed,
            200,
            headers | {"Content-Encoding": "gzip"},
            PRESENTATION_3_MEDIA_TYPE,
        )
    return Response(gzip.decompress(cached.compressed), 200, headers, PRESENTATION_3_MEDIA_TYPE)


def _get_cached_manifest(context: AppContext, volume: Volume) -> _CachedManifest | None:
    with _cache_lock:
        cached = _manifest_cache.get((context, volume.id))
    return cached if cached and cached.revision >= volume.revision else None


def _build_and_cache_manifest(context: AppContext, volume: Volume) -> _CachedManifest:
    with _build_lock:
        if cached := _get_cached_manifest(context, volume):
            return cached
        with context.database.read() as connection:
            latest = get_volume(connection, volume.id, include_private=True)
            body = encode_json(build_volume_manifest(connection, latest, context.urls))
        cached = _CachedManifest(
            latest.revision, f"W/{compute_etag(body)}", gzip.compress(body, 4, mtime=0)
        )
        with _cache_lock:
            _manifest_cache[context, volume.id] = cached
        return cached
