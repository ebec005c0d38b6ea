"""Deliver a webhook for each ended ingest or sync, signed as Standard Webhooks specifies."""

import asyncio
import base64
import hmac
import logging
import time

from msgspec import json
from msgspec.structs import asdict, replace
from sqlalchemy import Connection

from app.context import AppContext
from models.errors import RubricatorError
from store.ingest import ingests, webhooks
from store.ingest.webhooks import WebhookDelivery
from workers.http.rate_limiter import get_host
from workers.ingest.failures import log_background_error

RETRY_DELAYS_SECONDS = (5, 30, 300, 1800, 7200, 18_000, 36_000, 36_000)
_POLL_SECONDS = 0.5
_TIMEOUT_SECONDS = 15
_LEASE_SECONDS = 4 * _TIMEOUT_SECONDS
"""No other process sends a claimed webhook for this long, in which an attempt has ended."""

logger = logging.getLogger(__name__)


async def run_webhook_sender(context: AppContext) -> None:
    while True:
        await send_due_webhooks(context)
        await asyncio.sleep(_POLL_SECONDS)


async def send_due_webhooks(context: AppContext) -> None:
    """Make one attempt at each webhook that is due."""
    try:
        while (url := context.settings.webhook_url) and (
            delivery := await asyncio.to_thread(_claim_delivery, context)
        ):
            failure = await _post_webhook(context, url, delivery)
            await asyncio.to_thread(_record_attempt, context, delivery, failure)
    except Exception as error:
        log_background_error("Webhook", error)
        await asyncio.sleep(RETRY_DELAYS_SECONDS[0])


def _claim_delivery(context: AppContext) -> WebhookDelivery | None:
    with context.database.read() as connection:
        if webhooks.find_due_delivery(connection) is None:
            return None
    with context.database.write() as connection:
        if delivery := webhooks.find_due_delivery(connection):
            body = delivery.body or _build_body(connection, context, delivery.ingest_id)
            delivery = replace(delivery, body=body, attempts=delivery.attempts + 1)
            webhooks.postpone_delivery(connection, delivery, _LEASE_SECONDS)
        return delivery


def _build_body(connection: Connection, context: AppContext, ingest_id: str) -> bytes:
    ingest = ingests.get_ingest(connection, ingest_id)
    data = {
        "id": ingest.id,
        "url": f"{context.urls.base_url}/api/ingests/{ingest.id}",
        "state": ingest.state,
        "pages": ingest.pages,
        "volumes": [
            asdict(volume) | {"manifest": context.urls.build_manifest_url(volume.id)}
            for volume in ingests.list_ingested_volumes(connection, ingest_id)
        ],
        "errors": ingests.list_ingest_errors(connection, ingest_id, include_private=True),
    }
    event_type = "sync.ended" if ingest.options.sync else "ingest.ended"
    return json.encode({"type": event_type, "timestamp": ingest.finished, "data": data})


async def _post_webhook(context: AppContext, url: str, delivery: WebhookDelivery) -> str | None:
    """Return why the attempt failed, or None."""
    body, timestamp = delivery.body or b"", str(int(time.time()))
    signed_content = f"{delivery.id}.{timestamp}.".encode() + body
    signature = hmac.digest(context.settings.webhook_key, signed_content, "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            status = await context.http_client.post_once(url, body, headers)
    except TimeoutError:
        return f"No response within {_TIMEOUT_SECONDS} s."
    except RubricatorError as error:
        return str(error).replace(url, get_host(url))  # The URL's path may be a secret.
    return None if 200 <= status < 300 else f"HTTP {status}."


def _record_attempt(context: AppContext, delivery: WebhookDelivery, failure: str | None) -> None:
    delays = RETRY_DELAYS_SECONDS[delivery.attempts - 1 :]
    with context.database.write() as connection:
        if failure and delays:
            webhooks.postpone_delivery(connection, delivery, delays[0])
        else:
            webhooks.delete_delivery(connection, delivery.id)
    if failure:
        outcome = f"Retrying in {delays[0]} s." if delays else "It will not be retried."
        logger.warning(
            "The webhook for ingest %s failed: %s %s", delivery.ingest_id, failure, outcome
        )
