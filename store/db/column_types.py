"""Column types that behave identically on SQLite and PostgreSQL."""

import re
from compression import zstd
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import DateTime, Dialect, LargeBinary, Text, TypeDecorator

_UNSTORABLE_CHARACTERS = re.compile("[\0\ud800-\udfff]")


class SafeText(TypeDecorator[str]):
    """Text in which NUL (rejected by PostgreSQL) and lone surrogates become U+FFFD."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else _UNSTORABLE_CHARACTERS.sub("\ufffd", value)


class UtcDateTime(TypeDecorator[datetime]):
    """A timezone-aware datetime, stored as naive UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class JsonText(TypeDecorator[Any]):
    """A small value of type `value_type`, stored as JSON text."""

    impl = Text
    cache_ok = True

    def __init__(self, value_type: Any) -> None:
        super().__init__()
        self.value_type = value_type

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else msgspec.json.encode(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else msgspec.json.decode(value, type=self.value_type)


class CompressedJson(TypeDecorator[Any]):
    """A large value of type `value_type`, stored as Zstandard-compressed JSON."""

    impl = LargeBinary
    cache_ok = True

    def __init__(self, value_type: Any) -> None:
        super().__init__()
        self.value_type = value_type

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes | None:
        return None if value is None else zstd.compress(msgspec.json.encode(value))

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        if value is None:
            return None
        return msgspec.json.decode(zstd.decompress(value), type=self.value_type)


def get_utc_now() -> datetime:
    return datetime.now(UTC)
