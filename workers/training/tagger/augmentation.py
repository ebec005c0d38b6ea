"""Text augmentation: name substitution, uppercase, historical style and OCR errors."""

import string
from collections.abc import Mapping, Sequence
from random import Random
from typing import NamedTuple

from models.entities.tokenizer import tokenize_text
from models.page import EntityType


class TokenRun(NamedTuple):
    """The tokens of one entity, or the tokens between two entities (`type` is `None`)."""

    tokens: Sequence[str]
    type: EntityType | None


type NamesByType = Mapping[EntityType, Sequence[TokenRun]]

_CONFUSIONS = (
    "e:c e:o e:a e:r e:s c:e c:o a:n a:u a:o a:s a:e o:a o:e o:u o:0 o:c n:u n:a n:ii n:r u:n u:ii "
    "u:a m:rn m:in m:ni m:n h:b h:li h:n b:h d:il d:cl d:b i:l i:t i:1 i:! i:j l:i l:1 l:I l:t t:l "
    "t:i t:f t:r r:t r:i r:n r:x s:f s:a s:« s:S s:* f:t f:l f:s g:p g:s y:v v:y w:vv w:v k:t p:n "
    "é:e é:ê è:é ü:ii ü:u ä:a ö:o ß:h S:8 S:G B:R B:V B:H R:K R:B H:II H:U M:N M:VI N:R C:O C:G "
    "G:O G:C O:0 D:I) E:K E:F I:1 I:l J:I W:VV W:M T:1 T:I P:F U:L A:.A"
)
_SUBSTITUTIONS: dict[str, list[str]] = {}
for _pair in _CONFUSIONS.split():
    _SUBSTITUTIONS.setdefault(_pair[0], []).append(_pair[2:])
_NOISE_CHARACTERS = ".,'-;:*^•\"|~"
_ENGLISH_TITLES = ("Mr", "Mrs", "Dr")
_HISTORICAL_TITLES = (
    "Gen",
    "Col",
    "Capt",
    "Hon",
    "Rev",
    "Gov",
    "Maj",
    "Lieut",
    "Messrs",
    "Prof",
    "Com",
)


def replace_names(
    runs: Sequence[TokenRun], names: NamesByType, probability: float, random: Random
) -> list[TokenRun]:
    return [
        random.choice(names[run.type]) if run.type and random.random() < probability else run
        for run in runs
    ]


def convert_to_uppercase(runs: Sequence[TokenRun]) -> list[TokenRun]:
    return [TokenRun([token.upper() for token in tokens], type) for tokens, type in runs]


def convert_to_title_case(runs: Sequence[TokenRun]) -> list[TokenRun]:
    return [TokenRun([capitalize_token(token) for token in tokens], type) for tokens, type in runs]


def capitalize_token(token: str) -> str:
    return token[0].upper() + token[1:]


def apply_historical_style(runs: Sequence[TokenRun], random: Random) -> list[TokenRun]:
    """Add the initials, titles, small capitals and capitalized nouns of historical newspapers."""
    capitalization_rate = 0.25 if random.random() < 0.15 else 0.0
    styled = []
    for run in runs:
        tokens = list(run.tokens)
        if run.type is None and capitalization_rate:
            tokens = [
                t.title() if len(t) > 3 and random.random() < capitalization_rate else t
                for t in tokens
            ]
        elif run.type == "PER" and len(tokens) > 1 and random.random() < 0.3:
            if tokens[0] in _ENGLISH_TITLES:
                tokens[0] = random.choice(_HISTORICAL_TITLES)
            elif tokens[0].istitle() and tokens[1].istitle():
                middle = [random.choice(string.ascii_uppercase), "."] * random.randrange(2)
                tokens[:1] = [*random.choice([[tokens[0]], [tokens[0][0], "."]]), *middle]
        elif run.type == "LOC" and len(tokens) > 1 and random.random() < 0.1:
            tokens[-1] = tokens[-1].lower()
        if run.type and random.random() < 0.05:
            tokens = [token.upper() for token in tokens]
        styled.append(TokenRun(tokens, run.type))
    return styled


def add_ocr_errors(runs: Sequence[TokenRun], error_rate: float, random: Random) -> list[TokenRun]:
    """Simulate OCR with about `error_rate` errors per character."""
    noisy_runs = []
    for tokens, type in runs:
        noisy_tokens: list[str] = []
        for token in tokens:
            if random.random() >= error_rate * len(token):
                noisy_tokens.append(token)
                continue
            text = corrupt_token(token, random)
            if noisy_tokens and random.random() < 0.05:
                text = noisy_tokens.pop() + text
            noisy_tokens += tokenize_text(text)
        noisy_runs.append(TokenRun(noisy_tokens or tokens, type))
    return noisy_runs


def corrupt_token(token: str, random: Random) -> str:
    """Return `token` with one or more OCR errors. The result may be empty or contain spaces."""
    text = _add_character_error(token, random)
    while len(text) > 3 and random.random() < 0.3:
        text = _add_character_error(text, random)
    return text


def _add_character_error(word: str, random: Random) -> str:
    index = random.randrange(len(word))
    letter, draw = word[index], random.random()
    if draw < 0.55 and letter in _SUBSTITUTIONS:
        replacement = random.choice(_SUBSTITUTIONS[letter])
    elif not letter.isalpha():
        replacement = random.choice(["", *_NOISE_CHARACTERS])
    elif draw < 0.66:
        replacement = random.choice(string.ascii_lowercase + string.ascii_letters)
    elif draw < 0.73:
        replacement = ""
    elif draw < 0.78:
        replacement = letter.swapcase()
    elif draw < 0.9:
        replacement = letter + random.choice([" ", " ", "- "])
    else:
        replacement = random.choice(["", letter]) + random.choice(_NOISE_CHARACTERS)
    return word[:index] + replacement + word[index + 1 :]
