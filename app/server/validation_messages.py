"""Describe a request's validation error as a sentence, which forms show to users as it is."""

from collections.abc import Mapping
from typing import Any

_PREDICATES = {
    "missing": "is required",
    "extra_forbidden": "is not recognised",
    "json_invalid": "is not valid JSON",
    "string_pattern_mismatch": "does not have the expected format",
}


def format_validation_error(error: Mapping[str, Any]) -> str:
    """`error` is an element of Pydantic's `errors()`."""
    source, *path = error["loc"]
    if path and error["type"] != "json_invalid":
        name = ".".join(map(str, path))[:100]
        subject = f"The {'field' if source == 'body' else 'parameter'} “{name}”"
    else:
        subject = f"The request {source}"
    message: str = error["msg"].removeprefix("Value error, ").rstrip(".")
    if not (predicate := _PREDICATES.get(error["type"])):
        # Most messages read "Input should be ..." or "String should have ...".
        _, separator, requirement = message.partition(" should ")
        requirement = requirement.partition(" after validation")[0].partition(", unable to")[0]
        predicate = f"must {requirement}" if separator else f"is not valid: {message}"
    return f"{subject} {predicate}."
