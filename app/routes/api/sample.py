"""The demo's IIIF source files, served permanently because the sample volume links to them."""

from fastapi import APIRouter
from fastapi.responses import FileResponse

from app.demo import get_sample_directory
from app.server.auth import AppContextDep
from models.errors import NotFoundError

router = APIRouter(include_in_schema=False)


@router.get("/sample/{name}")
def get_sample_file(name: str, context: AppContextDep) -> FileResponse:
    files = {file.name: file for file in get_sample_directory(context).glob("*")}
    if name not in files:
        raise NotFoundError(f"Sample file {name[:80]!r} was not found.")
    return FileResponse(files[name])
