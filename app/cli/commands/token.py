"""The `token` commands."""

from typing import Annotated

import typer

from app.cli.output import print_message, print_table
from app.context import AppContext
from store.tokens import Role, create_token, list_tokens, revoke_token


def create_named_token(
    name: Annotated[str, typer.Argument(help="Recorded as the author of the token's changes.")],
    role: Role = "editor",
    expires_in_days: Annotated[int | None, typer.Option(help="Default: never expires.")] = None,
) -> None:
    context = AppContext()
    with context.database.write() as connection:
        secret = create_token(connection, name, role, expires_in_days)
    if role != "ingester":
        print_message(f"Sign in at {context.build_sign_in_url(secret)}")
    print(secret)


def show_tokens() -> None:
    with AppContext().database.read() as connection:
        rows = [
            (
                token.name,
                token.role,
                token.created.date(),
                token.expires.date() if token.expires else "never",
            )
            for token in list_tokens(connection)
        ]
    print_table(("Name", "Role", "Created", "Expires"), rows)


def revoke_named_token(name: str) -> None:
    context = AppContext()
    with context.database.write() as connection:
        revoke_token(connection, name, bool(context.settings.token))
