"""Locate and validate Tesseract's language packs, and format installation hints."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from models.errors import BadInputError, SetupError, UnavailableOptionError
from models.text.language_aliases import RENAMED_PACKS

_CODE_PATTERN = re.compile(r"(script/)?[A-Za-z][A-Za-z0-9_-]{2,63}")
_NON_LANGUAGE_PACKS = {"osd", "equ", "snum"}
FRAKTUR = "frk"
VERTICAL_SUFFIX = "_vert"
_SCRIPT_PREFIX = "script/"


class LanguageInfo(NamedTuple):
    name: str
    wordfreq_code: str | None
    """The code of its list in the wordfreq library."""
    script: str = "Latin"


LANGUAGES = {
    "eng": LanguageInfo("English", "en"),
    "fra": LanguageInfo("French", "fr"),
    "deu": LanguageInfo("German", "de"),
    "frk": LanguageInfo("German in Fraktur", "de", "Fraktur"),
    "deu_latf": LanguageInfo("German in Fraktur", "de", "Fraktur"),
    "lat": LanguageInfo("Latin", None),
    "cat": LanguageInfo("Catalan", "ca"),
    "ces": LanguageInfo("Czech", "cs"),
    "dan": LanguageInfo("Danish", "da"),
    "fin": LanguageInfo("Finnish", "fi"),
    "hun": LanguageInfo("Hungarian", "hu"),
    "ita": LanguageInfo("Italian", "it"),
    "nld": LanguageInfo("Dutch", "nl"),
    "nor": LanguageInfo("Norwegian", "nb"),
    "pol": LanguageInfo("Polish", "pl"),
    "por": LanguageInfo("Portuguese", "pt"),
    "ron": LanguageInfo("Romanian", "ro"),
    "spa": LanguageInfo("Spanish", "es"),
    "swe": LanguageInfo("Swedish", "sv"),
    "tur": LanguageInfo("Turkish", "tr"),
    "rus": LanguageInfo("Russian", "ru", "Cyrillic"),
    "ukr": LanguageInfo("Ukrainian", "uk", "Cyrillic"),
    "bul": LanguageInfo("Bulgarian", "bg", "Cyrillic"),
    "ell": LanguageInfo("Greek", "el", "Greek"),
    "ara": LanguageInfo("Arabic", None, "Arabic"),
    "heb": LanguageInfo("Hebrew", None, "Hebrew"),
    "hin": LanguageInfo("Hindi", None, "Devanagari"),
    "chi_tra": LanguageInfo("Chinese", None, "Han"),
    "chi_sim": LanguageInfo("Simplified Chinese", None, "Han"),
    "tha": LanguageInfo("Thai", None, "Thai"),
    "jpn": LanguageInfo("Japanese", None, "Japanese"),
    "kor": LanguageInfo("Korean", None, "Korean"),
}
"""The languages that can be detected. Any other installed pack can be requested by its code."""


@cache
def get_pack_directory() -> Path:
    if prefix := os.environ.get("TESSDATA_PREFIX"):
        return Path(prefix)
    if program := shutil.which("tesseract"):
        listing = subprocess.run([program, "--list-langs"], capture_output=True, text=True)
        if match := re.search(r'"(.+)"', listing.stdout):
            return Path(match[1])
    raise SetupError(f"Tesseract 5 is not installed. Run: {format_install_command(['eng'])}")


def get_pack_path(language: str) -> Path:
    file = get_pack_directory() / f"{language}.traineddata"
    if language in RENAMED_PACKS and not file.exists():
        return file.with_stem(RENAMED_PACKS[language])
    # Debian installs the script packs beside the others, and tessdata in a subdirectory.
    return file if file.exists() else get_pack_directory() / file.name


def list_installed_languages() -> list[str]:
    codes = {file.stem for file in get_pack_directory().glob("*.traineddata")} - _NON_LANGUAGE_PACKS
    scripts = {file.stem for file in get_pack_directory().glob("script/*.traineddata")}
    codes |= {_SCRIPT_PREFIX + code for code in codes | scripts if code[0].isupper()}
    return sorted(codes | {old for old, new in RENAMED_PACKS.items() if new in codes})


def format_install_command(languages: Sequence[str]) -> str:
    if sys.platform == "darwin":
        return "brew install tesseract tesseract-lang"
    names = (re.sub("script/(.{4}).*", r"script-\1", code) for code in languages)
    packages = (f"tesseract-ocr-{name.lower().replace('_', '-')}" for name in names)
    return f"sudo apt-get install tesseract-ocr {' '.join(packages)}"


def get_language_name(code: str) -> str:
    return LANGUAGES[code].name if code in LANGUAGES else code


def is_non_latin_script(code: str) -> bool:
    return code in LANGUAGES and LANGUAGES[code].script not in ("Latin", "Fraktur")


def get_script(code: str) -> str | None:
    """Return `None` for a pack that is not in `LANGUAGES`."""
    return LANGUAGES[code].script if code in LANGUAGES else None


def format_missing_pack_message(code: str) -> str:
    return (
        f"The text seems to be {get_language_name(code)}, and Tesseract has no pack for that. "
        f"Run: {format_install_command([code])}"
    )


def parse_language_codes(values: Sequence[str]) -> tuple[str, ...]:
    """Return the distinct codes in option values such as `eng` and `fra+lat`."""
    return tuple(dict.fromkeys(re.findall(r"[^\s,+]+", " ".join(values))))


def check_languages(codes: Sequence[str]) -> None:
    """Raise unless every code is well-formed and its pack is installed."""
    installed = list_installed_languages()
    for code in codes:
        if not _CODE_PATTERN.fullmatch(code):
            raise BadInputError(
                f"{code!r} is not one of Tesseract's language codes. "
                f"Installed: {', '.join(installed)}."
            )
    if missing := [code for code in codes if code not in installed]:
        raise UnavailableOptionError(
            f"Tesseract has no language pack for {', '.join(missing)} "
            f"(installed: {', '.join(installed)}). Run: {format_install_command(missing)}"
        )
