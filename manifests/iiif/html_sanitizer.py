"""Sanitizing of untrusted text for viewers, some of which render any string as HTML."""

import html
import re

import nh3

from manifests.iiif.source import Json

_UNSTORABLE_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Catalogues write "Biblia <lat.>", so angle brackets alone do not make a text HTML.
_MARKUP = re.compile(
    r"</[a-z]|<!--|<[a-z][^<>=]*=|<(?:a|b|br|div|em|h\d|hr|i|iframe|img|li|p|script|small|span"
    r"|strong|style|sub|sup|svg|u|ul)[\s/>]",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&#?\w{1,8};")
_BREAK = re.compile(r"<(?=br\b|/(?:p|div|li|h\d)\b)", re.IGNORECASE)
_IIIF_TAGS = {"a", "b", "br", "i", "img", "p", "small", "span", "sub", "sup"}
_TAGS = _IIIF_TAGS | {"em", "strong", "ol", "ul", "li"}
_ATTRIBUTES = {"a": {"href"}, "img": {"src", "alt"}}


def strip_unstorable(text: str) -> str:
    """Remove the characters that JSON, XML or PostgreSQL reject."""
    return _UNSTORABLE_CHARACTERS.sub("", text).strip()


def is_html(text: str) -> bool:
    return "<" in text and _MARKUP.search(text) is not None


def html_to_text(markup: str) -> str:
    return html.unescape(nh3.clean(_BREAK.sub("\n<", markup), tags=set())).strip()


def to_plain_label(text: str) -> str:
    """Convert `text` to one line without HTML, as a IIIF label requires."""
    if is_html(text):
        text = html_to_text(text)
    elif "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return " ".join((strip_angle_brackets(text) if is_html(text) else text).split())


def strip_angle_brackets(text: str) -> str:
    """Make a tag safe: Mirador renders tags as plain text, and Clover as HTML."""
    return text.replace("<", "").replace(">", "")


def sanitize_html(markup: str) -> str:
    """Keep only allowed elements, inside one outer element as the Presentation API requires."""
    clean = nh3.clean(
        markup, tags=_TAGS, attributes=_ATTRIBUTES, url_schemes={"http", "https", "mailto"}
    )
    return clean if clean.startswith("<") and clean.endswith(">") else f"<span>{clean}</span>"


def escape_as_html(text: str) -> str:
    return f"<span>{html.escape(text, quote=False)}</span>"


def unescape_edited_html(markup: str) -> str:
    """Invert `escape_as_html` for edited markup, which may contain an unescaped `x<y`."""
    if markup.startswith("<span>"):
        markup = markup.removeprefix("<span>").removesuffix("</span>")
    return html_to_text(markup) if is_html(markup) else html.unescape(markup)


def escape_if_needed(text: str) -> str:
    """Prepare plain text for a property that viewers render as HTML."""
    return escape_as_html(text) if "<" in text else text


def sanitize_text_or_html(text: str) -> str:
    """Prepare plain text or HTML for a property that viewers render as HTML."""
    return sanitize_html(text) if is_html(text) else escape_if_needed(text)


def build_text_body(text: str) -> Json:
    """Build an annotation body that every viewer displays as exactly `text`."""
    if "<" in text or ("&" in text and html.unescape(text) != text):
        return {"type": "TextualBody", "value": escape_as_html(text), "format": "text/html"}
    return {"type": "TextualBody", "value": text, "format": "text/plain"}
