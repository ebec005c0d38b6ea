"""Model lookup: models are bundled with the package or trained into the data directory."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from platformdirs import user_cache_path

from models.errors import BadInputError, UnavailableOptionError

ModelKind = Literal["classifier", "tagger", "reader"]

BUNDLED_MODEL_DIRECTORY = Path(__file__).parent / "weights"
BASE_DIRECTORY_NAME = "origin"
"""The subdirectory in which a retrained model keeps its base model.

Retraining always starts from that model, so undone labels lose their effect and no label is applied
twice.
"""
_MODEL_NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


def get_download_directory() -> Path:
    """Return the user's cache of pretrained backbones, which all data directories share."""
    return user_cache_path("rubricator", ensure_exists=True)


class ModelReference(NamedTuple):
    """Identifies the model that produced a result. It is stored in its `str` form."""

    name: str
    version: str

    @classmethod
    def parse_reference(cls, text: str) -> Self:
        """Parse the `str` form. Parts that `text` lacks are empty."""
        name, _, version = text.partition(" ")
        return cls(name, version)

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(frozen=True)
class ModelArtifact:
    """The files of one model. Retraining changes `version`, so loaders may use this as a key."""

    name: str
    directory: Path
    version: str

    @property
    def base_directory(self) -> Path | None:
        """The copy of the model that this one was retrained from, if it was."""
        directory = self.directory / BASE_DIRECTORY_NAME
        return directory if directory.is_dir() else None

    def __str__(self) -> str:
        return str(ModelReference(self.name, self.version))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle a bundled model by relative path: a Dask worker has its own installation."""
        if self.directory.is_relative_to(BUNDLED_MODEL_DIRECTORY):
            relative_path = self.directory.relative_to(BUNDLED_MODEL_DIRECTORY).as_posix()
            return _unpickle_bundled_model, (self.name, relative_path, self.version)
        return ModelArtifact, (self.name, self.directory, self.version)


@dataclass(frozen=True)
class ModelRegistry:
    """The models of one installation. A trained model shadows a bundled one of the same name."""

    trained_directory: Path

    def list_model_names(self, kind: ModelKind) -> list[str]:
        return sorted(self._find_model_directories(kind))

    def get_model(self, kind: ModelKind, name: str) -> ModelArtifact:
        directories = self._find_model_directories(kind)
        if name not in directories:
            names = ", ".join(sorted(directories))
            raise UnavailableOptionError(
                f"There is no {kind} named {name!r}. Choose from: {names}."
            )
        files = _list_model_files(directories[name])
        file_mtimes = tuple((file, file.stat().st_mtime_ns) for file in files)
        return ModelArtifact(name, directories[name], _hash_model_files(file_mtimes))

    @contextmanager
    def create_model(self, kind: ModelKind, name: str) -> Iterator[Path]:
        """Yield an empty directory, which becomes the model `name` if the block succeeds."""
        if not _MODEL_NAME_PATTERN.fullmatch(name):
            raise BadInputError(
                f"Model name {name!r} is invalid: use up to 64 letters, digits, '-' and '_'."
            )
        target = self.trained_directory / kind / name
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as temporary_directory:
            staging_directory = Path(temporary_directory, "new")
            staging_directory.mkdir()
            yield staging_directory
            if target.exists():
                shutil.move(target, Path(temporary_directory, "old"))
            staging_directory.rename(target)

    def _find_model_directories(self, kind: ModelKind) -> dict[str, Path]:
        """Map names to directories, ignoring stray files and directories without model files."""
        return {
            path.name: path
            for root in (BUNDLED_MODEL_DIRECTORY, self.trained_directory)
            for path in root.glob(f"{kind}/*")
            if _MODEL_NAME_PATTERN.fullmatch(path.name)
            and any(not file.name.startswith(".") for file in _list_model_files(path))
        }


def _list_model_files(directory: Path) -> list[Path]:
    return sorted(file for file in directory.glob("*") if file.suffix != ".md" and file.is_file())


def _unpickle_bundled_model(name: str, relative_path: str, version: str) -> ModelArtifact:
    return ModelArtifact(name, BUNDLED_MODEL_DIRECTORY / relative_path, version)


@cache
def _hash_model_files(file_mtimes: tuple[tuple[Path, int], ...]) -> str:
    """Hash the files' contents. The modification times only invalidate the cache."""
    digest = hashlib.sha256()
    for file, _ in file_mtimes:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:8]
