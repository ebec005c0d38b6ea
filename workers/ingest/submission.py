"""Validate an ingest's options and queue its sources."""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Connection

from manifests.iiif.source import SourceVolume
from models.errors import BadInputError, LimitError
from models.ingest_options import IngestOptions, ProcessingOptions
from models.ocr.tesseract.language_packs import check_languages
from models.registry import ModelRegistry
from store.collections import add_members, get_collection, get_or_create_collection
from store.ingest import task_queue
from store.ingest.ingests import create_ingest, find_running_ingest, set_ingest_paused
from store.ingest.source_records import find_resource_id
from store.pages import list_page_sources
from store.volumes import compute_resource_id, get_volume, get_volume_source
from workers.http.rate_limiter import get_host
from workers.ingest.document_writer import store_document
from workers.pipeline.steps import list_step_names, normalize_step_names
from workers.sources.parser import ParsedSource, validate_source_url

MAX_SOURCES = 100_000
IMAGE_SIZE_RANGE = range(200, 20_001)


def validate_options(options: IngestOptions, registry: ModelRegistry) -> None:
    """Reject options that would otherwise fail on every page."""
    processing = options.choices
    if not normalize_step_names(options.steps):
        raise BadInputError(f"Choose at least one step: {', '.join(list_step_names())}.")
    if processing.max_size is not None and processing.max_size not in IMAGE_SIZE_RANGE:
        raise BadInputError(
            f"max_size must be {IMAGE_SIZE_RANGE[0]} to {IMAGE_SIZE_RANGE[-1]:,} pixels, "
            f"not {processing.max_size}."
        )
    if "ocr" in options.steps:
        check_languages(processing.languages or ())
    if processing.classifier:
        registry.get_model("classifier", processing.classifier)
    if processing.reader:
        registry.get_model("reader", processing.reader)
    if processing.tagger:
        registry.get_model("tagger", processing.tagger)


def submit_ingest(
    connection: Connection,
    sources: Sequence[ParsedSource],
    options: IngestOptions,
    author: str,
    collection: str | None = None,
    collection_id: str | None = None,
) -> str:
    """Return the id of a new ingest, or resume a running one with the same URLs and options.

    The sources join the collection `collection_id`, or the one at the path `collection`.
    """
    source_urls = [
        validate_source_url(source) if isinstance(source, str) else source[0].url
        for source in sources
    ]
    documents = [
        document for source in sources if not isinstance(source, str) for document in source
    ]
    if not source_urls:
        raise BadInputError("Give at least one source.")
    if len(source_urls) > MAX_SOURCES:
        raise LimitError(
            f"{len(source_urls):,} sources were given, but at most {MAX_SOURCES:,} are allowed."
        )
    if collection_id is not None:
        if collection is not None:
            raise BadInputError("Choose an existing collection or name a new one, but not both.")
        if get_collection(connection, collection_id, include_private=True).source:
            raise BadInputError(
                f"Collection {collection_id} is a library's. Choose one of your own."
            )
    elif collection is not None:
        collection_id = get_or_create_collection(
            connection, collection, private=options.public is False
        )
    if collection_id is not None:
        member_ids = task_queue.resolve_member_ids(connection, source_urls)
        add_members(connection, collection_id, member_ids)
    source_keys = list(map(compute_resource_id, source_urls))
    if not documents and (running_id := find_running_ingest(connection, source_keys, options)):
        set_ingest_paused(connection, running_id, False)
        return running_id
    ingest_id = create_ingest(connection, options, author)
    task_queue.add_sources(connection, ingest_id, {url: get_host(url) for url in source_urls})
    for document in {document.url: document for document in documents}.values():
        source = task_queue.get_source(connection, ingest_id, document.url)
        if isinstance(document.content, SourceVolume) and find_resource_id(
            connection, document.url
        ):
            task_queue.save_pending_volume(connection, source.id, document.content)
        else:
            store_document(connection, source, document)
    return ingest_id


def reprocess_volume(connection: Connection, volume_id: str, author: str) -> str:
    """Repeat every step with the volume's current options, on what its source serves now."""
    volume = get_volume(connection, volume_id, include_private=True)
    options = IngestOptions(
        steps=list_step_names(),
        choices=volume.plan.options if volume.plan else ProcessingOptions(),
        reprocess=True,
        allowed_hosts=volume.allowed_hosts,
    )
    ingest_id = create_ingest(connection, options, author)
    task_queue.add_sources(connection, ingest_id, {volume.source: get_host(volume.source)})
    if not volume.source.startswith("http"):
        pages = tuple(source_page for _, source_page in list_page_sources(connection, volume_id))
        source = task_queue.get_source(connection, ingest_id, volume.source)
        content = replace(get_volume_source(connection, volume_id), pages=pages)
        task_queue.save_pending_volume(connection, source.id, content)
    return ingest_id
