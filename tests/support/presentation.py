"""Validate published documents against the IIIF Presentation 3 schema."""

import json
from functools import cache

import jsonschema_rs

from tests.support.shared import DATA_DIRECTORY


@cache
def _load_validator():
    schema = json.loads((DATA_DIRECTORY / "iiif/schema/iiif_3_0.json").read_bytes())
    return jsonschema_rs.Draft7Validator(schema, validate_formats=True)


def list_schema_errors(document):
    """Return the schema violations in `document`. Mark the calling test with `needs_shared`."""
    return [str(error)[-500:] for error in _load_validator().iter_errors(document)]
