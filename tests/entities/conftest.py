import pytest

from models.registry import ModelRegistry


@pytest.fixture(scope="session")
def historical(tmp_path_factory):
    return ModelRegistry(tmp_path_factory.mktemp("registry")).get_model("tagger", "historical")
