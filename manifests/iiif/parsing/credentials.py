"""Handle a manifest that repeats the credentials in its source URL."""

from msgspec.structs import replace

from manifests.iiif.query_strings import compile_credential_pattern, redact_credentials
from manifests.iiif.source import SourceVolume


def remove_credentials(volume: SourceVolume, url: str) -> SourceVolume:
    """Remove them from the description and the canvas ids. Image and text URLs must keep them.

    A volume whose images need them is restricted.
    """
    if not (pattern := compile_credential_pattern(url, volume.declared_id)):
        return volume
    image_urls = (image.url for page in volume.pages for image in page.images)
    return replace(
        volume,
        description=redact_credentials(volume.description, pattern),
        pages=tuple(
            replace(page, canvas_id=None) if pattern.search(page.canvas_id or "") else page
            for page in volume.pages
        ),
        restricted=volume.restricted or any(map(pattern.search, image_urls)),
    )
