"""Create, list and revoke API tokens."""

from datetime import datetime

from fastapi import APIRouter
from msgspec.structs import asdict
from pydantic import BaseModel, Field

from app.server.auth import AdminDep, AppContextDep
from store import tokens
from store.tokens import MAX_EXPIRY_DAYS, Role

router = APIRouter(prefix="/api/tokens", tags=["Tokens"])


class _TokenIdentity(BaseModel):
    name: str = Field(description="Recorded as the author of changes made with the token.")
    role: Role = "editor"


class CreateTokenRequest(_TokenIdentity):
    expires_in_days: int | None = Field(None, ge=1, le=MAX_EXPIRY_DAYS)


class TokenResponse(_TokenIdentity):
    created: datetime
    expires: datetime | None


class TokenSecretResponse(CreateTokenRequest):
    token: str = Field(description="The secret, which cannot be retrieved later.")


@router.get("")
def list_tokens(context: AppContextDep, _: AdminDep) -> list[TokenResponse]:
    with context.database.read() as connection:
        return [TokenResponse(**asdict(token)) for token in tokens.list_tokens(connection)]


@router.post("", status_code=201)
def create_token(
    body: CreateTokenRequest, context: AppContextDep, _: AdminDep
) -> TokenSecretResponse:
    with context.database.write() as connection:
        return TokenSecretResponse(
            **body.model_dump(),
            token=tokens.create_token(connection, body.name, body.role, body.expires_in_days),
        )


@router.delete("/{name}", status_code=204)
def revoke_token(name: str, context: AppContextDep, _: AdminDep) -> None:
    """Revoke a token, unless it is the last admin token."""
    with context.database.write() as connection:
        tokens.revoke_token(connection, name, bool(context.settings.token))
