"""Convert Tesseract language codes to the BCP 47 tags that HTML, XML and IIIF require."""

from functools import lru_cache

from models.text.language_aliases import LANGUAGE_ALIASES


@lru_cache(maxsize=256)
def get_language_tag(code: str | None) -> str | None:
    """Return `en` for `eng` or `eng+lat`, and `None` for a script pack such as `Fraktur`."""
    import langcodes  # Deferred to keep it out of server startup.

    pack = (code or "").partition("+")[0].removesuffix("_vert")
    # Other Tesseract codes start with the language's ISO 639 code.
    tag = LANGUAGE_ALIASES[pack].tag if pack in LANGUAGE_ALIASES else pack.partition("_")[0]
    return langcodes.standardize_tag(tag) if tag and langcodes.tag_is_valid(tag) else None
