"""Download pretrained backbones, convert them to LiteRT and cache them per user."""

import logging
import subprocess
import sys
from pathlib import Path
from typing import Literal

from filelock import FileLock

from models.atomic_write import replace_atomically
from models.errors import SetupError
from models.registry import get_download_directory

type Backbone = Literal["facebook/dinov2-small", "timm/vgg16.tv_in1k"]
DINOV2: Backbone = "facebook/dinov2-small"
VGG16: Backbone = "timm/vgg16.tv_in1k"

BACKBONE_REVISIONS: dict[str, str] = {
    DINOV2: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    VGG16: "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}
"""Hugging Face commits. Stored features and trained heads are valid only for these weights."""

_CONVERSION_VERSION = 1
"""Part of the cache file name. Increment it when a converted model's output changes."""


def get_cache_path(backbone: Backbone) -> Path:
    return get_download_directory() / f"{Path(backbone).name}-{_CONVERSION_VERSION}.tflite"


def ensure_backbone_file(backbone: Backbone) -> Path:
    """Return the path of the cached LiteRT model, creating the file on first use.

    The conversion runs in a subprocess, so that the caller does not import TensorFlow.
    """
    path = get_cache_path(backbone)
    if not path.exists():
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                _convert_backbone(backbone, path)
    return path


def _convert_backbone(backbone: Backbone, path: Path) -> None:
    logging.getLogger(__name__).warning(
        "Downloading %s (first use only, about a minute).", backbone
    )
    # -P stops a `models` directory in the working directory from shadowing this package.
    command = [sys.executable, "-P", "-m", "models.classification.backbone_conversion", backbone]
    with replace_atomically(path, durable=True) as temporary_path:
        command.append(str(temporary_path))
        process = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
        if process.returncode:
            error_lines = process.stderr.strip().splitlines()
            reason = error_lines[-1] if error_lines else f"exit status {process.returncode}"
            raise SetupError(
                f"Could not fetch and convert {backbone} from huggingface.co ({reason}). "
                f"Connect to the internet once, or copy {path} from a machine that has it."
            )
