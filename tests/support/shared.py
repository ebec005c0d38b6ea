"""Third-party sample data, which is stored beside the checkout and is not part of the project."""

import os
from pathlib import Path

import pytest

SHARED_DIRECTORY = Path(os.environ.get("RUBRICATOR_SHARED", Path(__file__).parents[3] / "shared"))
DATA_DIRECTORY = SHARED_DIRECTORY / "data"

needs_shared = pytest.mark.skipif(
    not DATA_DIRECTORY.is_dir(), reason="needs the sample data in ../shared/data"
)
