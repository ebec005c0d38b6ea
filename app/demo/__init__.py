"""The sample volume for `rubricator demo`, which the server publishes under /sample."""

from pathlib import Path

from app.context import AppContext


def get_sample_directory(context: AppContext) -> Path:
    return context.settings.data_dir / "sample"
