"""IIIF Image API URLs."""

from manifests.iiif.source import SourceImage, SourcePage
from models.page import Box, Size


def build_image_url(
    service_id: str, version: int, region: str = "full", size: str | None = None
) -> str:
    """Concatenate as text, so that the escapes and query string of `service_id` are preserved."""
    size = size or ("max" if version == 3 else "full")
    return f"{service_id}/{region}/{size}/0/{'native' if version == 1 else 'default'}.jpg"


def get_page_image_url(page: SourcePage) -> str:
    """Return the base URL of the page's first image, for rate limiting, or "" if it has none."""
    return get_image_base_url(page.images[0]) if page.images else ""


def get_image_base_url(image: SourceImage) -> str:
    return image.service.id if image.service else image.url


def build_crop_url(page: SourcePage, canvas_size: Size, box: Box | None, width: int) -> str | None:
    """Return the source service's URL for `box` of the canvas, at most `width` pixels wide.

    Returns `None` if the service cannot crop, or the canvas is not one untransformed image.
    Pass the URL of a local image through `UrlBuilder.resolve_local_url` before publishing it.
    """
    service = page.images[0].service if is_single_image_page(page) else None
    if not (service and service.version and service.level):
        return None
    box = box and box.clamp_to(canvas_size)
    size = f"{min(width, (box or canvas_size).width)},"
    return build_image_url(service.id, service.version, box.xywh if box else "full", size)


def is_single_image_page(page: SourcePage) -> bool:
    """Return whether the canvas is exactly one image, with no crop, mirroring or rotation."""
    if len(page.images) != 1:
        return False
    image = page.images[0]
    return not (image.region or image.crop or image.mirrored or image.rotation)
