"""Settings, read from `RUBRICATOR_*` environment variables."""

import base64
import os
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    ByteSize,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.role_rules import RoleRules, parse_role_rules
from models.errors import SetupError
from models.registry import ModelRegistry


def _validate_http_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # Its message may contain a password, so neither it nor `url` is shown.
        is_valid = False
    if not is_valid or {*url} & {*"?# "}:
        raise ValueError("expected a URL like http://HOST:PORT")
    return url


def _validate_webhook_url(url: str) -> str:
    _validate_http_url(url.partition("?")[0])
    if "@" in urlsplit(url).netloc:
        raise ValueError("expected a URL without a password")
    return url


def _decode_webhook_secret(secret: str) -> bytes:
    if secret.startswith("whsec_"):
        return base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    return secret.encode()


def _validate_host(name: str) -> str:
    """Reject a URL, which would match no host and so be silently ignored."""
    if "/" in name or not name:
        raise ValueError("expected a host name like example.org, without a scheme or path")
    return name


def _validate_rate_limit_key(name: str) -> str:
    host, _, kind = name.rpartition("/")
    _validate_host(host if kind in ("documents", "images", "large") else name)
    return name


_HttpUrl = Annotated[str, AfterValidator(_validate_http_url)]
_Host = Annotated[str, AfterValidator(_validate_host)]
_RateLimitKey = Annotated[str, AfterValidator(_validate_rate_limit_key)]
_Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="RUBRICATOR_", env_ignore_empty=True, frozen=True, str_strip_whitespace=True
    )

    data_dir: Path = user_data_path("rubricator")
    database_url: str | None = None
    database_connections: int = Field(default=15, ge=4, le=1000)
    base_url: _HttpUrl | None = None
    token: str | None = None
    oidc_issuer: _HttpUrl | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = None
    oidc_roles: Annotated[RoleRules, NoDecode] = ()
    allow_hosts: Annotated[tuple[_Host, ...], NoDecode] = ()
    scheduler: str | None = None
    workers: int | None = Field(default=None, ge=1)
    proxy: _HttpUrl | None = None
    contact: str | None = None
    authority: str | None = None
    host_limits: Annotated[dict[_RateLimitKey, _Rate], NoDecode] = {}
    cache_bytes: ByteSize = ByteSize(5_000_000_000)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    page_seconds: float = Field(default=300, gt=0, le=86_400)
    sync_hours: float | None = Field(default=None, gt=0, le=87_600)
    webhook_url: Annotated[str, AfterValidator(_validate_webhook_url)] | None = None
    webhook_secret: str = ""

    @field_validator("webhook_secret")
    @classmethod
    def _require_webhook_secret(cls, secret: str, info: ValidationInfo) -> str:
        if info.data.get("webhook_url") and not _decode_webhook_secret(secret):
            raise ValueError("it must be set if RUBRICATOR_WEBHOOK_URL is, to sign each webhook")
        return secret

    @property
    def webhook_key(self) -> bytes:
        """The HMAC key: the secret's bytes, or the Base64 after a `whsec_` prefix."""
        return _decode_webhook_secret(self.webhook_secret)

    @field_validator("data_dir")
    @classmethod
    def _make_absolute(cls, directory: Path) -> Path:
        """No shell expands `~` in a unit file, and Dask workers have other working directories."""
        return Path(os.path.expanduser(directory)).absolute()  # noqa: PTH111

    @field_validator("oidc_issuer")
    @classmethod
    def _require_https(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "")
        if parts.scheme == "http" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
            raise ValueError("expected an https URL")
        return url

    @field_validator("oidc_roles", mode="before")
    @classmethod
    def _split_roles(cls, rules: object) -> object:
        return parse_role_rules(rules) if isinstance(rules, str) else rules

    @field_validator("oidc_client_id", "oidc_roles")
    @classmethod
    def _require_with_issuer(cls, value: object, info: ValidationInfo) -> object:
        if info.data.get("oidc_issuer") and not value:
            raise ValueError("it is required when RUBRICATOR_OIDC_ISSUER is set")
        return value

    @field_validator("log_level", mode="before")
    @classmethod
    def _lowercase_level(cls, level: str) -> str:
        return level.lower()

    @field_validator("allow_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, hosts: object) -> object:
        return hosts.replace(",", " ").lower().split() if isinstance(hosts, str) else hosts

    @field_validator("host_limits", mode="before")
    @classmethod
    def _split_limits(cls, limits: object) -> object:
        if not isinstance(limits, str):
            return limits
        pairs = (pair.partition("=") for pair in limits.lower().split(",") if pair.strip())
        return {host.strip(): rate for host, _, rate in pairs}

    @property
    def model_registry(self) -> ModelRegistry:
        return ModelRegistry(self.data_dir / "models")


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first_error = error.errors()[0]
        name = f"RUBRICATOR_{str(first_error['loc'][0]).upper()}"
        cause = first_error["msg"].removeprefix("Value error, ")
        raise SetupError(f"{name} is not valid: {cause}.") from error
