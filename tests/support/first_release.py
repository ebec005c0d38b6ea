"""The data directory that release 0.1.0 wrote."""

from pathlib import Path

FIXTURE_PATH = Path(__file__).parents[1] / "store" / "release-0.1.0.zip"
VOLUME_ID = "e037afbd5b1f7538"
