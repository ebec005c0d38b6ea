"""Log formatting and levels."""

import logging
import sys
from datetime import UTC, datetime

import msgspec

_APPLICATION_LOGGERS = ("rubricator", "app", "workers", "store")


class _JsonLinesFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().encode(errors="replace").decode(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return msgspec.json.encode(entry).decode()


def configure_logging(level: str) -> None:
    """Log plain text if stderr is a terminal, otherwise JSON lines. Libraries log warnings only."""
    handler = logging.StreamHandler()
    plain_formatter = logging.Formatter("%(levelname)s: %(message)s")
    handler.setFormatter(plain_formatter if sys.stderr.isatty() else _JsonLinesFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    for logger_name in _APPLICATION_LOGGERS:
        logging.getLogger(logger_name).setLevel(level.upper())
