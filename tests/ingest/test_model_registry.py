import pickle
from typing import get_args

import pytest

from models import registry as registry_module
from models.errors import SetupError
from models.registry import BUNDLED_MODEL_DIRECTORY, ModelKind, ModelReference, ModelRegistry
from workers.pipeline.classification_step import resolve_classifier

DOCUMENT_TYPES = """
[characteristics.total]
kind = "keyword"
words = ["total"]

[types]
invoice = ["total"]
"""


@pytest.fixture
def registry(tmp_path):
    return ModelRegistry(tmp_path / "models")


@pytest.mark.parametrize("kind", get_args(ModelKind))
@pytest.mark.parametrize("stray_path", ["stray", "stray/README.md", "stray/.DS_Store"])
def test_stray_files_are_not_models(registry, kind, stray_path):
    bundled_names = registry.list_model_names(kind)
    bundled_model = registry.get_model(kind, bundled_names[0])
    for path in (stray_path, stray_path.replace("stray", bundled_model.name)):
        file = registry.trained_directory / kind / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()

    assert registry.list_model_names(kind) == bundled_names
    assert registry.get_model(kind, bundled_model.name) == bundled_model
    with pytest.raises(SetupError, match=f"no {kind} named 'stray'"):
        registry.get_model(kind, "stray")


@pytest.mark.parametrize("kind", get_args(ModelKind))
def test_bundled_model_is_unpickled_from_local_installation(registry, kind, tmp_path, monkeypatch):
    model = registry.get_model(kind, registry.list_model_names(kind)[0])
    data = pickle.dumps(model)
    assert BUNDLED_MODEL_DIRECTORY.name.encode() not in data
    assert pickle.loads(data) == model

    monkeypatch.setattr(registry_module, "BUNDLED_MODEL_DIRECTORY", tmp_path / "worker")
    assert pickle.loads(data).directory == tmp_path / "worker" / kind / model.name


def test_trained_model_is_pickled_with_its_path(registry):
    with registry.create_model("tagger", "custom") as directory:
        (directory / "weights").write_bytes(b"trained")
    model = registry.get_model("tagger", "custom")
    assert pickle.loads(pickle.dumps(model)) == model


def test_model_reference_round_trips(registry):
    model = registry.get_model("classifier", "print")
    assert ModelReference.parse_reference(str(model)) == ("print", model.version)
    assert ModelReference.parse_reference("") == ("", "")


def test_classifier_resolves_from_name_file_and_registered_toml_name(registry, tmp_path):
    assert resolve_classifier("print", registry) == registry.get_model("classifier", "print")
    (file := tmp_path / "forms.toml").write_text(DOCUMENT_TYPES)
    model = resolve_classifier(str(file), registry)
    file.unlink()
    assert resolve_classifier("forms.toml", registry) == model
    with pytest.raises(FileNotFoundError):
        resolve_classifier("missing.toml", registry)
