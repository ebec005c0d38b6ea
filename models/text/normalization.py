"""Text normalization and tokenization shared by indexing, queries and entity resolution."""

import re
import unicodedata

MAX_TERM_LENGTH = 64

# Letters that Unicode does not decompose, and invisible characters within words.
_CHARACTER_REPLACEMENTS = str.maketrans(
    {"v": "u", "j": "i", "æ": "ae", "œ": "oe", "ø": "o", "ı": "i", "ȷ": "i", "ꝛ": "r", "ꝺ": "d"}
    | {"ł": "l", "đ": "d", "ħ": "h", "ƀ": "b", "ẜ": "s", "ʼ": "'"}
    | dict.fromkeys("\u00ad\u0640\u200c\u200d\u200e\u200f\u2060\ufeff", "")
)
_THAI_TO_KHMER = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
# Scripts that put no space after each word: their characters are searched as a phrase.
_UNSPACED = re.compile(
    f"[{_THAI_TO_KHMER}\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uff66-\uff9d"
    "\U00020000-\U0003ffff]"
)
# Marks that make another letter, not an accented one: kana voicing, Indic and Thai signs.
_SPELLING_MARK = re.compile(f"[\u3099\u309a\u0900-\u0dff{_THAI_TO_KHMER}]")
# Most text needs none of the rules for marks and scripts.
_IS_LATIN_1 = re.compile("[\0-\xac\xae-\xff]*").fullmatch
_LATIN_1_TOKEN = re.compile("[0-9A-Za-zªµºÀ-ÖØ-öø-ÿ]+|[&÷]")
# Compatibility characters can decompose into punctuation, as ŀ does.
_PUNCTUATION = re.compile(r"[^0-9a-z&\x80-\U0010ffff]|[·\s]")
# The private-use characters here are those of the Medieval Unicode Font Initiative.
SIGNS_FOR_ET = "&⁊\uf158\uf1a7"
SIGN_FOR_ENDING = "\uf1ac"
_WORD_SIGNS = SIGNS_FOR_ET + "÷"
_GROUPED_NUMBER = re.compile(r"(?<![\w,.])[1-9]\d{0,2}([,.'’])\d{3}(?:\1\d{3})*(?!\d|\1\d)")
_UMLAUT = re.compile("([aouAOU])[\u0308\u0364]")


def normalize_text(text: str) -> str:
    """Remove case, accents, long s, ligatures, and the u/v and i/j distinctions from `text`."""
    if text.isascii():
        return text.lower().replace("v", "u").replace("j", "i")
    decomposed = unicodedata.normalize("NFKD", text)
    unaccented = "".join(
        c for c in decomposed if not unicodedata.combining(c) or _SPELLING_MARK.match(c)
    )
    return unicodedata.normalize("NFC", unaccented.casefold().translate(_CHARACTER_REPLACEMENTS))


def tokenize_text(text: str) -> list[str]:
    """Split `text` into words in their original spelling, without punctuation."""
    if _IS_LATIN_1(text):
        return _LATIN_1_TOKEN.findall(text)
    tokens: list[str] = []
    in_word = False
    for character in unicodedata.normalize("NFC", text):
        category = unicodedata.category(character)
        is_letter = (category[0] == "L" and character != "ʼ") or category in ("Nd", "Nl")
        if category == "Cf" and character != "\u200b":
            continue
        if category[0] == "M" or character in "\uff9e\uff9f":
            if tokens:
                tokens[-1] += character
        elif character in _WORD_SIGNS or (is_letter and _UNSPACED.match(character)):
            tokens.append(character)
            in_word = False
        elif is_letter or character == SIGN_FOR_ENDING:
            tokens.append(tokens.pop() + character if in_word else character)
            in_word = True
        else:
            in_word = False
    return [token for token in tokens if normalize_term(token)]


def normalize_term(token: str) -> str:
    """Return the form in which `token` is indexed and queried."""
    normalized = normalize_text(token)
    return (normalized if token.isascii() else _PUNCTUATION.sub("", normalized))[:MAX_TERM_LENGTH]


def join_digit_groups(text: str) -> str:
    """Remove thousands separators: `1,200` and `1.200` become `1200`."""
    return _GROUPED_NUMBER.sub(lambda number: re.sub(r"\D", "", number[0]), text)


def expand_umlauts(text: str) -> str:
    """Write German umlauts as two letters: `Mueller` for `Müller`."""
    return _UMLAUT.sub(r"\1e", unicodedata.normalize("NFD", text))


def extract_terms(text: str) -> list[str]:
    return [normalize_term(token) for token in tokenize_text(text)]
