"""URLs, URL lists and local files as ingest sources."""
