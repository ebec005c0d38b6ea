"""The ingest runner: it harvests sources, schedules pages and stores their results."""
