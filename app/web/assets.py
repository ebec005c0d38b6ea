"""Static files: stylesheets, scripts and the npm packages pinned in `package.json`."""

import json
from functools import cache
from pathlib import Path

from fastapi import Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

STATIC_DIRECTORY = Path(__file__).parent.parent / "static"
CDN_URL = "https://cdn.jsdelivr.net/npm"
FONT_PACKAGES = ("@fontsource-variable/source-sans-3", "@fontsource-variable/source-serif-4")


class StaticAssets(StaticFiles):
    def __init__(self) -> None:
        super().__init__(directory=STATIC_DIRECTORY)

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        is_versioned = "@" in path
        response.headers["Cache-Control"] = (
            "public, max-age=31536000, immutable" if is_versioned else "no-cache"
        )
        return response


def get_package_url(package_name: str, root: str) -> str:
    """Return the URL of the vendored package, or its CDN URL if the build ran without npm."""
    return (
        get_vendored_url(package_name, root)
        or f"{CDN_URL}/{package_name}@{_load_package_versions()[package_name]}"
    )


def get_vendored_url(package_name: str, root: str) -> str | None:
    relative_path = f"vendor/{package_name}@{_load_package_versions()[package_name]}"
    return f"{root}/static/{relative_path}" if (STATIC_DIRECTORY / relative_path).is_dir() else None


@cache
def _load_package_versions() -> dict[str, str]:
    built_manifest = STATIC_DIRECTORY / "vendor" / "package.json"
    source_manifest = STATIC_DIRECTORY.parent.parent / "package.json"
    package_manifest = built_manifest if built_manifest.exists() else source_manifest
    versions: dict[str, str] = json.loads(package_manifest.read_bytes())["dependencies"]
    return versions
