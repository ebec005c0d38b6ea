"""The home page and the ingest pages."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Response
from sqlalchemy import Connection

from app.context import AppContext
from app.server.auth import EditorDep
from app.web.pagination import Paginated
from app.web.rendering import OffsetQuery, RendererDep
from models.errors import SetupError
from models.ocr.tesseract.language_packs import get_language_name, list_installed_languages
from models.page import MATERIALS
from store.collection_paths import list_local_collection_paths
from store.ingest.ingests import (
    Ingest,
    count_ingests,
    get_ingest,
    list_ingest_errors,
    list_ingested_volumes,
    list_ingests,
)
from store.ingest.syncs import list_withdrawn_volumes
from store.pages import get_first_page_numbers
from store.volumes import list_volumes
from workers.pipeline.steps import list_steps

router = APIRouter()

_MAX_RECENT_VOLUMES = 12
_INGESTS_PER_PAGE = 25
_MAX_SOURCES_TO_LIST_VOLUMES = 6


@router.get("/")
def show_home(renderer: RendererDep) -> Response:
    with renderer.context.database.read() as connection:
        volumes = list_volumes(connection, renderer.signed_in)
        newest = sorted(volumes, key=lambda volume: volume.created, reverse=True)
        del newest[_MAX_RECENT_VOLUMES:]
        ingests = list_ingests(connection, 3) if renderer.is_editor else []
        form_options = (
            _build_form_options(connection, renderer.context) if renderer.can_administer else None
        )
        return renderer.render_template(
            "home",
            volume_count=len(volumes),
            page_count=sum(volume.page_count for volume in volumes),
            volumes=newest,
            covers=get_first_page_numbers(connection, newest),
            reports=[_build_ingest_report(connection, ingest) for ingest in ingests],
            form_options=form_options,
        )


@router.get("/ingests")
def show_ingests(renderer: RendererDep, _: EditorDep, offset: OffsetQuery = 0) -> Response:
    with renderer.context.database.read() as connection:
        total = count_ingests(connection)
        reports = [
            _build_ingest_report(connection, ingest)
            for ingest in list_ingests(connection, _INGESTS_PER_PAGE, offset)
        ]
        withdrawn = list_withdrawn_volumes(connection) if renderer.can_administer else []
    return renderer.render_template(
        "ingests", reports=Paginated(reports, total, offset, _INGESTS_PER_PAGE), withdrawn=withdrawn
    )


@router.get("/ingests/{ingest}")
def show_ingest(renderer: RendererDep, _: EditorDep, ingest: str) -> Response:
    with renderer.context.database.read() as connection:
        report = _build_ingest_report(connection, get_ingest(connection, ingest), detailed=True)
    return renderer.render_template("ingest", report=report)


def _build_ingest_report(
    connection: Connection, ingest: Ingest, detailed: bool = False
) -> dict[str, Any]:
    listed_count = ingest.sources_changed if ingest.options.sync else ingest.sources
    include_volumes = detailed or listed_count <= _MAX_SOURCES_TO_LIST_VOLUMES
    include_errors = detailed or ingest.pages.failed or ingest.sources_failed
    return {
        "ingest": ingest,
        "volumes": list_ingested_volumes(connection, ingest.id) if include_volumes else [],
        "errors": list_ingest_errors(connection, ingest.id, include_private=True)
        if include_errors
        else [],
    }


def _build_form_options(connection: Connection, context: AppContext) -> dict[str, Any]:
    """Return the values for the ingest form's language, material, collection and model fields."""
    languages = {}
    with suppress(SetupError):  # A missing Tesseract is reported when an ingest is submitted.
        languages = {code: get_language_name(code) for code in list_installed_languages()}
    return {
        "languages": languages,
        "materials": MATERIALS,
        "collections": list_local_collection_paths(connection),
        "steps": {step.name: step.label for step in list_steps()},
        "models": {
            kind: context.model_registry.list_model_names(kind)
            for kind in ("classifier", "reader", "tagger")
        },
    }
