"""Classifier retraining and HTR fine-tuning."""

import asyncio
from contextlib import closing

import msgspec

from app.context import AppContext
from app.schemas import (
    RetrainingResponse,
)
from app.settings import Settings
from models.fine_tuning_result import FineTuningResult
from store.db.database import Database
from store.volumes import get_volume
from workers.training import reader_fine_tuning
from workers.training.classifier import retraining


def retrain_classifier(settings: Settings, classifier_name: str) -> RetrainingResponse:
    with closing(Database(settings.data_dir, settings.database_url)) as database:
        result = retraining.retrain_classifier(
            database, settings.model_registry, classifier_name, classifier_name
        )
    return msgspec.convert(msgspec.to_builtins(result), RetrainingResponse)


def fine_tune_reader(settings: Settings, volume_id: str) -> FineTuningResult:
    context = AppContext(settings)

    async def run_fine_tuning() -> FineTuningResult:
        with context.database.read() as connection:
            volume = get_volume(connection, volume_id, include_private=True)
        async with context.http_client:
            return await reader_fine_tuning.fine_tune_reader(
                context.database, context.model_registry, context.image_fetcher, volume
            )

    with closing(context.database):
        return asyncio.run(run_fine_tuning())
