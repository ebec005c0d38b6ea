"""Terminal output: messages, tables and ingest progress text."""

import sys
from collections.abc import Sequence
from datetime import timedelta

from rich.console import Console
from rich.table import Table
from rich.text import Text

from store.ingest.ingests import Ingest


def strip_control_characters(text: str) -> str:
    """Replace unprintable characters with spaces: remote labels may contain escape sequences."""
    return "".join(character if character.isprintable() else " " for character in text)


def print_message(text: str) -> None:
    """Print `text` to stderr without control characters."""
    print(strip_control_characters(text).rstrip(), file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if not rows:
        return
    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(_format_cell(value)) for value in row))
    # Wide enough that no id is truncated.
    Console(width=250).print("", table)


def format_progress(ingest: Ingest) -> str:
    """Summarize the pauses, failures and remaining time of `ingest` in one line."""
    counts, estimate = ingest.pages, ingest.estimate
    parts = [
        "paused" if ingest.paused else "",
        f"{ingest.sources_waiting:,} sources to harvest" if ingest.sources_waiting else "",
        *(
            f"{host.host} paused for {timedelta(seconds=host.paused_seconds)}"
            for host in (estimate.hosts if estimate else ())
            if host.paused_seconds
        ),
        f"{counts.failed:,} failed" if counts.failed else "",
        f"{counts.skipped:,} skipped" if counts.skipped else "",
        f"{timedelta(seconds=estimate.seconds)} left" if estimate and estimate.seconds else "",
    ]
    return ", ".join(filter(None, parts))


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return "" if value is None else strip_control_characters(str(value))
