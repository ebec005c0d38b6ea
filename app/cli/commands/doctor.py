"""The `doctor` command: installation checks."""

import asyncio
import os
import shutil
from collections.abc import Callable
from typing import Annotated

import typer

from app.context import AppContext
from app.lifecycle import create_executor
from app.settings import load_settings
from models.classification.backbone_cache import DINOV2, ensure_backbone_file, get_cache_path
from models.errors import RubricatorError, SetupError
from models.ocr.tesseract.language_packs import check_languages, list_installed_languages
from store.statistics import get_statistics

_MIN_FREE_DISK_BYTES = 1_000_000_000
_WORKER_TIMEOUT_SECONDS = 30


def check_installation(
    fetch_models: Annotated[
        bool, typer.Option("--fetch-models", help="Download the pretrained model now.")
    ] = False,
) -> None:
    checks: dict[str, Callable[[], str]] = {
        "Data directory": _check_data_directory,
        "Database": _check_database,
        "Tesseract": _check_tesseract,
        "Models": _check_models,
        "Pretrained model": lambda: _check_backbone(fetch_models),
        "Workers": _check_workers,
    }
    all_passed = True
    for name, check in checks.items():
        try:
            print(f"ok    {name}: {check()}")
        except (RubricatorError, OSError) as error:
            print(f"FAIL  {name}: {error}")
            all_passed = False
    if not all_passed:
        raise typer.Exit(1)


def _check_data_directory() -> str:
    data_directory = load_settings().data_dir
    data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not os.access(data_directory, os.W_OK):
        raise SetupError(f"{data_directory} is not writable. Set RUBRICATOR_DATA_DIR.")
    if (free_bytes := shutil.disk_usage(data_directory).free) < _MIN_FREE_DISK_BYTES:
        raise SetupError(f"{data_directory} has only {free_bytes / 1e6:.0f} MB free.")
    return f"{data_directory}, {free_bytes / 1e9:.0f} GB free"


def _check_database() -> str:
    database = AppContext().database
    with database.read() as connection:
        counts = get_statistics(connection)
    return f"{database}, {counts['volumes']:,} volumes, {counts['pages']:,} pages"


def _check_tesseract() -> str:
    check_languages(["eng"])
    return ", ".join(list_installed_languages())


def _check_models() -> str:
    registry = load_settings().model_registry
    return "; ".join(
        f"{kind} {', '.join(registry.list_model_names(kind))}"
        for kind in ("classifier", "reader", "tagger")
    )


def _check_backbone(download_missing: bool) -> str:
    if download_missing or get_cache_path(DINOV2).exists():
        return str(ensure_backbone_file(DINOV2))
    return "not downloaded yet; the first ingest or `doctor --fetch-models` downloads it"


def _check_workers() -> str:
    async def run_probe_task() -> str:
        executor = create_executor(load_settings())
        try:
            await asyncio.wait_for(executor.run_in_worker(os.getpid), _WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise SetupError(f"No worker responded within {_WORKER_TIMEOUT_SECONDS} s.") from None
        finally:
            await executor.close()
        return f"{executor.worker_count} pages at a time"

    return asyncio.run(run_probe_task())
