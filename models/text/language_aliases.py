"""Tesseract language codes that denote a script variant or a historical form of a language."""

from typing import NamedTuple


class LanguageAlias(NamedTuple):
    base_language: str
    """The Tesseract code of the modern language."""
    tag: str
    """The BCP 47 tag."""
    is_historical: bool = False
    """A historical form shares the base language's stop words, but not its trained models."""
    renamed_to: str | None = None
    """The pack's name in newer Tesseract releases. The older code selects either pack."""


LANGUAGE_ALIASES = {
    "frk": LanguageAlias("deu", "de-Latf", renamed_to="deu_latf"),
    "deu_latf": LanguageAlias("deu", "de-Latf"),
    "deu_frak": LanguageAlias("deu", "de"),
    "enm": LanguageAlias("eng", "enm", is_historical=True),
    "frm": LanguageAlias("fra", "frm", is_historical=True),
    # The two Chinese packs have no code in common, so each is its own base language.
    "chi_sim": LanguageAlias("chi_sim", "zh-Hans"),
    "chi_tra": LanguageAlias("chi_tra", "zh-Hant"),
}
RENAMED_PACKS = {
    code: alias.renamed_to for code, alias in LANGUAGE_ALIASES.items() if alias.renamed_to
}


def get_base_language(code: str, *, include_historical: bool = False) -> str:
    """Return `deu` for `frk`; with `include_historical`, also `eng` for `enm`."""
    alias = LANGUAGE_ALIASES.get(code)
    return (
        alias.base_language if alias and (include_historical or not alias.is_historical) else code
    )
