"""What the `rights` of a manifest or canvas allow."""

from manifests.iiif.source import Json

_IN_COPYRIGHT_PREFIX = "http://rightsstatements.org/vocab/InC"


def is_in_copyright(description: Json) -> bool:
    """Return whether `rights` is InC or one of its variants, such as InC-EDU."""
    return str(description.get("rights", "")).startswith(_IN_COPYRIGHT_PREFIX)
