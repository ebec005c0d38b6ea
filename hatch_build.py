"""Build hook that bundles iiif-prezi3 and the browser packages that package.json pins."""

import json
import shutil
import subprocess
import tarfile
import tempfile
from fnmatch import fnmatch
from importlib.metadata import files
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_FONT_FILES = ("LICENSE", "wght.css", "files/*-wght-normal.woff2")
_FILES_BY_PACKAGE = {
    "@fontsource-variable/source-sans-3": _FONT_FILES,
    "@fontsource-variable/source-serif-4": _FONT_FILES,
    "mirador": ("LICENSE", "dist/mirador.min.js"),
    "swagger-ui-dist": ("LICENSE", "NOTICE", "swagger-ui-bundle.js", "swagger-ui.css"),
    "universalviewer": ("LICENSE.txt", "dist/uv.css", "dist/umd/*"),
}


class VendorHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_data["force_include"] |= _list_prezi3_files()
        try:
            _update_browser_packages(Path(self.root))
        except (OSError, subprocess.SubprocessError) as error:
            cause = getattr(error, "stderr", None) or error
            self.app.display_warning(f"The viewers will load from a CDN. npm failed: {cause}")


def _list_prezi3_files() -> dict[str, str]:
    """Map the unmodified files of iiif-prezi3, and its license, to their paths in the wheel."""
    return {
        str(path.locate()): "iiif_prezi3/LICENSE" if path.name == "LICENSE" else path.as_posix()
        for path in files("iiif-prezi3") or ()
        if path.name == "LICENSE" or (path.parts[0] == "iiif_prezi3" and path.suffix != ".pyc")
    }


def _update_browser_packages(root: Path) -> None:
    vendor_directory = root / "app" / "static" / "vendor"
    vendor_directory.mkdir(exist_ok=True)
    # The installed program reads the versions from this copy.
    package_json = Path(shutil.copy(root / "package.json", vendor_directory))
    versions = json.loads(package_json.read_bytes())["dependencies"]
    required = {vendor_directory / f"{name}@{version}" for name, version in versions.items()}
    present = {*vendor_directory.glob("[!@]*@*"), *vendor_directory.glob("@*/*@*")}
    for directory in present - required:
        shutil.rmtree(directory)
    if missing := [path.relative_to(vendor_directory).as_posix() for path in required - present]:
        _download_packages(missing, vendor_directory)


def _download_packages(specifiers: list[str], vendor_directory: Path) -> None:
    """`npm pack` fetches a package without its dependencies, which these bundles contain."""
    with tempfile.TemporaryDirectory(dir=vendor_directory) as temporary_directory:
        command = [shutil.which("npm") or "npm", "pack", "--json", "--ignore-scripts", *specifiers]
        result = subprocess.run(
            command,
            cwd=temporary_directory,
            capture_output=True,
            text=True,
            check=True,
            timeout=600,
        )
        for package in json.loads(result.stdout):
            patterns = [f"package/{pattern}" for pattern in _FILES_BY_PACKAGE[package["name"]]]
            with tarfile.open(Path(temporary_directory, package["filename"])) as archive:
                members = [
                    member
                    for member in archive
                    if any(fnmatch(member.name, pattern) for pattern in patterns)
                ]
                archive.extractall(temporary_directory, members)
            destination = vendor_directory / package["id"]
            destination.parent.mkdir(exist_ok=True)
            Path(temporary_directory, "package").rename(destination)
