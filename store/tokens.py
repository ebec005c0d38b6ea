"""Named access tokens and sign-in sessions. Only the SHA-256 digests of secrets are stored."""

import hashlib
import secrets
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select

from models.errors import BadInputError, NotFoundError
from store.db.column_types import get_utc_now
from store.db.rows import build_struct, build_structs
from store.schema.core_tables import revoked_tokens, sessions, tokens

Role = Literal["admin", "editor", "reader", "ingester"]
MAX_NAME_LENGTH = 80
MAX_EXPIRY_DAYS = 3650
SESSION_LIFETIME = timedelta(hours=12)
# An expired session is kept for as long as its cookie, so that its user is told why it ended.
COOKIE_LIFETIME = timedelta(days=30)


class Token(Struct, frozen=True):
    """A named token or a session."""

    name: str
    role: Role
    created: datetime
    expires: datetime | None

    @property
    def is_expired(self) -> bool:
        return self.expires is not None and self.expires <= get_utc_now()


def create_token(
    connection: Connection, name: str, role: Role, expires_in_days: int | None = None
) -> str:
    """Create a token and return its secret, which cannot be retrieved later."""
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable() or "/" in name:
        raise BadInputError(
            f"Token name {name[:200]!r} is invalid: it must have 1 to {MAX_NAME_LENGTH} printable "
            "characters and no /."
        )
    if expires_in_days is not None and not 1 <= expires_in_days <= MAX_EXPIRY_DAYS:
        raise BadInputError(
            f"A token must expire in 1 to {MAX_EXPIRY_DAYS:,} days, not {expires_in_days}."
        )
    if connection.scalar(select(tokens.c.name).where(tokens.c.name == name)):
        raise BadInputError(f"A token named {name!r} already exists. Revoke it first.")
    expires = get_utc_now() + timedelta(days=expires_in_days) if expires_in_days else None
    secret, values = _build_row(name, role, expires)
    connection.execute(insert(tokens), values)
    return secret


def create_session(connection: Connection, name: str, role: Role) -> str:
    """Create a session for a user whom the identity provider authenticated. Return its secret."""
    now = get_utc_now()
    connection.execute(delete(sessions).where(sessions.c.created < now - COOKIE_LIFETIME))
    secret, values = _build_row(name, role, now + SESSION_LIFETIME)
    connection.execute(insert(sessions), values)
    return secret


def delete_session(connection: Connection, secret: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.digest == _hash_secret(secret)))


def find_token(connection: Connection, secret: str) -> Token | None:
    """Return the token or session of `secret`, which may have expired."""
    for table in (tokens, sessions):
        query = select(table).where(table.c.digest == _hash_secret(secret))
        if row := connection.execute(query).first():
            return build_struct(Token, row)
    return None


def is_revoked(connection: Connection, secret: str) -> bool:
    query = select(revoked_tokens).where(revoked_tokens.c.digest == _hash_secret(secret))
    return connection.scalar(query) is not None


def list_tokens(connection: Connection) -> list[Token]:
    return build_structs(Token, connection.execute(select(tokens).order_by(tokens.c.name)))


def revoke_token(connection: Connection, name: str, has_configured_admin: bool) -> None:
    """`has_configured_admin` is whether the settings hold an admin token, which is not stored."""
    admin_names = [
        token.name
        for token in list_tokens(connection)
        if token.role == "admin" and not token.is_expired
    ]
    if admin_names == [name] and not has_configured_admin:
        raise BadInputError(
            f"{name!r} is the last admin token, so it cannot be revoked. Create another one first."
        )
    statement = delete(tokens).where(tokens.c.name == name).returning(tokens.c.digest)
    if not (digest := connection.scalar(statement)):
        raise NotFoundError(f"Token {name!r} was not found.")
    connection.execute(insert(revoked_tokens), {"digest": digest})


def _build_row(name: str, role: Role, expires: datetime | None) -> tuple[str, dict[str, object]]:
    secret = secrets.token_urlsafe(32)
    return secret, {"name": name, "role": role, "digest": _hash_secret(secret), "expires": expires}


def _hash_secret(secret: str) -> str:
    # Secrets are 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
