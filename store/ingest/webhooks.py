"""The outbox of webhooks. A row is written in the transaction that ends its ingest."""

import secrets
from datetime import timedelta

from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select, update

from store.db.column_types import get_utc_now
from store.db.rows import build_struct
from store.schema.source_tables import webhook_deliveries

_MAX_OVERDUE = timedelta(days=1)
"""Rows expire, because no process delivers them unless a webhook is configured."""


class WebhookDelivery(Struct, frozen=True):
    id: str
    ingest_id: str
    body: bytes | None
    attempts: int


def enqueue_webhook(connection: Connection, ingest_id: str) -> None:
    now = get_utc_now()
    is_expired = webhook_deliveries.c.due < now - _MAX_OVERDUE
    connection.execute(delete(webhook_deliveries).where(is_expired))
    row = {"id": f"msg_{secrets.token_hex(12)}", "ingest_id": ingest_id, "due": now}
    connection.execute(insert(webhook_deliveries), row)


def find_due_delivery(connection: Connection) -> WebhookDelivery | None:
    now, due = get_utc_now(), webhook_deliveries.c.due
    query = select(webhook_deliveries).where(due.between(now - _MAX_OVERDUE, now)).order_by(due)
    row = connection.execute(query.limit(1)).first()
    return build_struct(WebhookDelivery, row) if row else None


def postpone_delivery(connection: Connection, delivery: WebhookDelivery, seconds: float) -> None:
    """Store the body and attempt count of `delivery`, and make it due in `seconds`."""
    statement = update(webhook_deliveries).where(webhook_deliveries.c.id == delivery.id)
    due = get_utc_now() + timedelta(seconds=seconds)
    connection.execute(statement.values(body=delivery.body, attempts=delivery.attempts, due=due))


def delete_delivery(connection: Connection, delivery_id: str) -> None:
    connection.execute(delete(webhook_deliveries).where(webhook_deliveries.c.id == delivery_id))
