"""Parsing of image and authentication services of any version into Presentation 3."""

import re
from typing import Any, Literal, cast

from manifests.iiif.html_sanitizer import sanitize_text_or_html, to_plain_label
from manifests.iiif.json_access import (
    as_list,
    as_objects,
    as_string,
    get_id,
    get_type,
    omit_empty,
    parse_language_map,
    parse_size,
    select_text,
)
from manifests.iiif.source import ImageService, Json
from manifests.iiif.url_normalization import resolve_url

_VERSION = re.compile(r"imageservice([123])|/api/image/([123])|/image-api/(1?)")
_LEVEL = re.compile(r"level\W?(\d)")
_AUTH = re.compile(r"/api/auth/[012]/(\w*)|^auth\w+service\d")
_AUTH_TYPES = {"token": "AuthTokenService1", "logout": "AuthLogoutService1"}
_AUTH_TEXTS = (
    *("label", "header", "heading", "description", "note", "confirmLabel"),
    *("failureHeader", "failureDescription", "errorHeading", "errorNote"),
)
_FULL_IMAGE_PATHS = {
    1: "full/full/0/native.jpg",
    2: "full/full/0/default.jpg",
    3: "full/max/0/default.jpg",
}
_MAX_DEPTH = 4


def find_image_service(resource: Json, base_url: str) -> tuple[ImageService, Json] | None:
    """Return the Image API service of `resource`, and the JSON object that declares it."""
    for node in as_objects(resource.get("service")):
        kind, profile, context = get_type(node), _get_profile(node), as_string(node.get("@context"))
        version_matches = [
            match for hint in (kind, profile, context) if (match := _VERSION.search(hint))
        ]
        level = _LEVEL.search(profile.lower())
        is_untyped = not profile and kind in ("", "service") and "/annex/" not in context
        url = resolve_url(get_id(node), base_url)
        if url and (version_matches or level or is_untyped):
            versions = {int(hint[1] or hint[2] or 1) for hint in version_matches}
            service = ImageService(
                url.partition("#")[0].removesuffix("/info.json").rstrip("/"),
                cast(Literal[1, 2, 3], versions.pop()) if len(versions) == 1 else None,
                cast(Literal[0, 1, 2], min(2, int(level[1]))) if level else None,
            )
            return service, node
    return None


def _get_profile(node: Json) -> str:
    return as_string(node.get("profile") or node.get("@profile") or node.get("dcterms:conformsTo"))


def infer_image_api_version(service: ImageService, image_url: str) -> int:
    if service.version:
        return service.version
    return 1 if "/native." in image_url else 3 if "/full/max/" in image_url else 2


def build_full_image_url(service: ImageService, version: int) -> str:
    return f"{service.id}/{_FULL_IMAGE_PATHS[version]}"


def build_service_reference(service: ImageService, version: int) -> Json:
    # Universal Viewer requires a type and a profile, so an unknown level defaults to 1.
    level = f"level{1 if service.level is None else service.level}"
    if version == 3:
        return {"id": service.id, "type": "ImageService3", "profile": level}
    profile = (
        f"http://iiif.io/api/image/2/{level}.json"
        if version == 2
        else f"http://library.stanford.edu/iiif/image-api/1.1/compliance.html#{level}"
    )
    return {"@id": service.id, "@type": f"ImageService{version}", "profile": profile}


def parse_sizes(node: Json) -> list[Json]:
    """Parse `sizes`, from which viewers choose the thumbnails of a level 0 service."""
    sizes = filter(None, map(parse_size, as_objects(node.get("sizes"))))
    return [{"width": size.width, "height": size.height} for size in sizes]


def parse_auth_services(value: Any, base_url: str, depth: int = 0) -> list[Json]:
    """Parse the services through which a viewer authenticates with the library.

    Other services are not republished: a library's search service, for example, targets the
    library's canvases.
    """
    services = []
    for node in as_objects(value) if depth < _MAX_DEPTH else ():
        services += parse_auth_services(node.get("authService"), base_url, depth + 1)
        profile, url = to_plain_label(_get_profile(node)), resolve_url(get_id(node), base_url)
        match = _AUTH.search(get_type(node)) or _AUTH.search(profile)
        if not match:  # An external access service needs no id.
            continue
        kind = to_plain_label(as_string(node.get("type") or node.get("@type")))
        texts = {
            key: parse_language_map(node.get(key), sanitize_text_or_html)
            for key in _AUTH_TEXTS
            if key in node
        }
        if kind.endswith("2"):
            service = omit_empty(id=url, type=kind, **texts)
        else:
            kind = kind or _AUTH_TYPES.get(match[1], "AuthCookieService1")
            service = {"@id": url} if url else {}
            service |= {"@type": kind} | {key: select_text(texts[key]) for key in texts}
        nested_services = parse_auth_services(node.get("service"), base_url, depth + 1)
        services.append(service | omit_empty(profile=profile, service=nested_services))
    return services


def has_auth(resource: Json, version: str = "") -> bool:
    """Return whether a sanitized resource, or any of its parts, has an authentication service."""
    if (kind := get_type(resource)).startswith("auth") and kind.endswith(version):
        return True
    parts = ("service", "services", "items", "body", "source")
    return any(
        has_auth(part, version)
        for key in parts
        if key in resource
        for part in as_list(resource[key])
        if isinstance(part, dict)
    )
