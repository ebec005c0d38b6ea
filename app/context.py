"""The settings, database and shared clients of one data directory, for commands and routes."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from app.services.inference import InferenceService
from app.settings import Settings, load_settings
from manifests.iiif.url_builder import UrlBuilder
from migrations import migrate_database
from models.ingest_options import IngestOptions
from store.db.database import Database
from store.files.disk_cache import DiskCache

if TYPE_CHECKING:
    from store.search.index import SearchIndex
    from workers.http.client import HttpClient
    from workers.images.fetcher import ImageFetcher
    from workers.sources.parser import ParsedSource

DEFAULT_BASE_URL = "http://127.0.0.1:8000"


class AppContext:
    """Imports each client on first use, so that startup and simple commands stay fast."""

    def __init__(self, settings: Settings | None = None, *, read_only: bool = False) -> None:
        self.settings = settings or load_settings()
        self.read_only = read_only
        self.model_registry = self.settings.model_registry
        self.database = Database(
            self.settings.data_dir, self.settings.database_url, self.settings.database_connections
        )
        migrate_database(self.database)
        self._listen_url_file = self.settings.data_dir / "address"
        # Separate from the image cache, so that tiles and crops cannot evict slow downloads.
        self.derivative_cache = DiskCache(
            self.settings.data_dir / "cache" / "derivatives", self.settings.cache_bytes // 5
        )
        self.inference = InferenceService(self.settings)

    @cached_property
    def urls(self) -> UrlBuilder:
        """URLs under `base_url` if that is set, otherwise under the server's last listen URL."""
        listen_url = (
            self._listen_url_file.read_text()
            if self._listen_url_file.exists()
            else DEFAULT_BASE_URL
        )
        return UrlBuilder(self.settings.base_url or listen_url)

    def set_listen_url(self, url: str) -> None:
        self.urls = UrlBuilder(self.settings.base_url or url)
        if not self.read_only:
            self._listen_url_file.write_text(url)

    def build_sign_in_url(self, secret: str) -> str:
        return f"{self.urls.base_url}/sign-in?token={secret}"

    def submit_ingest(
        self,
        sources: Sequence[ParsedSource],
        options: IngestOptions,
        author: str,
        collection: str | None = None,
        collection_id: str | None = None,
    ) -> str:
        """Validate `options`, queue an ingest and return its id. Any process may run it."""
        from workers.ingest.submission import submit_ingest, validate_options

        validate_options(options, self.model_registry)
        with self.database.write() as connection:
            return submit_ingest(connection, sources, options, author, collection, collection_id)

    @cached_property
    def search_index(self) -> SearchIndex:
        from store.search.index import SearchIndex

        directory_name = "index-read-only" if self.read_only else "index"
        return SearchIndex(self.database, self.settings.data_dir / directory_name)

    @cached_property
    def http_client(self) -> HttpClient:
        """The process's only HTTP client, so that per-host rate limits cover every request."""
        from workers.http.client import HttpClient

        return HttpClient(
            allow_hosts=self.settings.allow_hosts,
            proxy=self.settings.proxy,
            contact=self.settings.contact,
            host_limits=self.settings.host_limits,
            pause_file=self.settings.data_dir / "paused-hosts.json",
        )

    @cached_property
    def image_fetcher(self) -> ImageFetcher:
        from workers.images.fetcher import ImageFetcher

        return ImageFetcher(
            self.http_client, self.settings.data_dir, cache_bytes=self.settings.cache_bytes
        )
