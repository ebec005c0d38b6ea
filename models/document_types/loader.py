"""Read document types from TOML files, and store them in the model registry."""

import hashlib
import re
import tomllib
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace
from PIL.Image import Image

from models.classification.metadata import get_classifier_metadata
from models.document_types.decision import combine_evidence
from models.document_types.schema import (
    Characteristic,
    ClassifierCharacteristic,
    DocumentTypes,
    LogoCharacteristic,
)
from models.errors import BadInputError, RubricatorError
from models.imaging.decoding import open_image
from models.registry import ModelArtifact, ModelRegistry

_TYPES_FILE = "types.json"


def read_document_types(file: Path) -> DocumentTypes:
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise BadInputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise BadInputError(f"{file} is not valid TOML: {error}.") from error
    location = str(file)
    try:
        # Validate each characteristic separately, because msgspec errors omit dictionary keys.
        tables = document.get("characteristics")
        for name, table in tables.items() if isinstance(tables, dict) else ():
            location = f"{file}, characteristic {name}"
            msgspec.convert(table, Characteristic)
        location = str(file)
        return msgspec.convert(document, DocumentTypes)
    except msgspec.ValidationError as error:
        raise BadInputError(f"{location}: {error}.") from error


def register_document_types(
    file: Path, registry: ModelRegistry, target_registry: ModelRegistry | None = None
) -> str:
    """Validate `file`, copy it and its logos into the registry, and return the model name."""
    types = read_document_types(file)
    if missing := [
        name for name in types.characteristic_names if name not in types.characteristics
    ]:
        raise BadInputError(f"{file} has no [characteristics.{missing[0]}] table.")
    # Raise `LimitError` now if it would otherwise be raised for every page.
    combine_evidence(types, dict.fromkeys(types.characteristic_names, 0.5))
    # The suffix keeps office.toml from replacing the classifier named office.
    name = (re.sub(r"[^A-Za-z0-9]+", "-", file.stem).strip("-")[:50] or "types") + ".toml"
    with (target_registry or registry).create_model("classifier", name) as model_directory:
        characteristics = {}
        for key in types.characteristic_names:
            try:
                characteristics[key] = _prepare_characteristic(
                    types.characteristics[key], file.parent, model_directory, registry
                )
            except (RubricatorError, OSError) as error:
                raise BadInputError(f"{file}, characteristic {key}: {error}") from error
        (model_directory / _TYPES_FILE).write_bytes(
            msgspec.json.encode(replace(types, characteristics=characteristics))
        )
    return name


@lru_cache(maxsize=8)
def load_document_types(model: ModelArtifact) -> tuple[DocumentTypes, dict[str, Image]]:
    logos = {file.name: open_image(file.read_bytes()) for file in model.directory.glob("*.png")}
    return msgspec.json.decode(
        (model.directory / _TYPES_FILE).read_bytes(), type=DocumentTypes
    ), logos


def _prepare_characteristic(
    characteristic: Characteristic,
    source_directory: Path,
    model_directory: Path,
    registry: ModelRegistry,
) -> Characteristic:
    if isinstance(characteristic, ClassifierCharacteristic):
        metadata = get_classifier_metadata(
            registry.get_model("classifier", characteristic.classifier)
        )
        if metadata is None or characteristic.label not in metadata.classes:
            raise BadInputError(
                f"{characteristic.classifier} has no trained class {characteristic.label!r}."
            )
    if isinstance(characteristic, LogoCharacteristic):
        data = (source_directory / characteristic.image).read_bytes()
        logo = open_image(data).convert("L")
        if len(set(logo.getextrema())) == 1:
            raise BadInputError(
                f"{characteristic.image} has a uniform colour, so it would match anything."
            )
        name = f"{hashlib.sha256(data).hexdigest()[:16]}.png"
        logo.save(model_directory / name)
        return replace(characteristic, image=name)
    return characteristic
