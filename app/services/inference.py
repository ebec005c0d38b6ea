"""Run models for requests in worker processes.

The server neither imports nor loads a model, so it starts quickly, and a huge scan or a crash in
native code affects only one request.
"""

import asyncio
import importlib
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, Literal

from app.schemas import (
    ClassificationResponse,
    OcrResponse,
    RetrainingResponse,
    TaggedTextResponse,
)
from app.settings import Settings
from models.fine_tuning_result import FineTuningResult
from models.page import CanvasText, Material, Mention, PageContent, PageText
from store.review.quality import PageCluster
from workers.execution.process_pool import WorkerPool

type _PoolName = Literal["image", "text", "clustering", "training"]

# Text has its own pool, so that a line correction never queues behind OCR, and a second process
# for when a long text occupies the first. Processes start on demand.
_POOL_SIZES: dict[_PoolName, int] = {"image": 1, "text": 2, "clustering": 1, "training": 1}
# Long jobs yield the CPU to requests. An editor is waiting for the others.
_BACKGROUND_POOLS = ("image", "training")
_BACKGROUND_NICENESS = 5


class InferenceService:
    """Each public method runs the function of the same name in `inference_tasks`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pools: dict[_PoolName, WorkerPool] = {}
        self._lock = threading.Lock()

    async def classify_image(
        self, data: bytes, classifier_name: str | None
    ) -> ClassificationResponse:
        return await self._await_task("image", "classify_image", data, classifier_name)

    async def recognize_image(
        self, data: bytes, material: Material, languages: Sequence[str]
    ) -> OcrResponse:
        return await self._await_task("image", "recognize_image", data, material, languages)

    async def export_image_text(
        self, data: bytes, material: Material, languages: Sequence[str], format_name: str
    ) -> bytes:
        return await self._await_task(
            "image", "export_image_text", data, material, languages, format_name
        )

    async def tag_text(
        self, text: str, language: str | None, tagger_name: str | None
    ) -> TaggedTextResponse:
        return await self._await_task("text", "tag_text", text, language, tagger_name)

    def tag_passage(self, passage: PageText, tagger_reference: str) -> Sequence[Mention]:
        """Blocks the calling thread until the worker returns."""
        future: Future[Sequence[Mention]] = self._submit_task(
            "text", "tag_passage", passage, tagger_reference
        )
        return future.result()

    def tag_uploaded_text(self, text: CanvasText, tagger_reference: str) -> PageContent:
        """Blocks the calling thread until the worker returns."""
        future: Future[PageContent] = self._submit_task(
            "text", "tag_uploaded_text", text, tagger_reference
        )
        return future.result()

    def cluster_unlabelled_pages(self, **options: Any) -> list[PageCluster]:
        """Blocks the calling thread. `options` are those of the `store` function of this name."""
        future: Future[list[PageCluster]] = self._submit_task(
            "clustering", "cluster_unlabelled_pages", options
        )
        return future.result()

    async def retrain_classifier(self, classifier_name: str) -> RetrainingResponse:
        return await self._await_training("retrain_classifier", classifier_name)

    async def fine_tune_reader(self, volume_id: str) -> FineTuningResult:
        return await self._await_training("fine_tune_reader", volume_id)

    async def _await_training[T](self, task_name: str, *arguments: Any) -> T:
        """Calls must not overlap: the process is stopped afterwards, to free its memory."""
        try:
            return await self._await_task("training", task_name, *arguments)
        finally:
            await asyncio.to_thread(self._close_pool, "training")

    def close(self) -> None:
        """Stop every worker process. A later call starts new ones."""
        for pool_name in _POOL_SIZES:
            self._close_pool(pool_name)

    def _close_pool(self, pool_name: _PoolName) -> None:
        with self._lock:
            pool = self._pools.pop(pool_name, None)
        if pool:
            pool.close()

    async def _await_task[T](self, pool_name: _PoolName, task_name: str, *arguments: Any) -> T:
        future: Future[T] = self._submit_task(pool_name, task_name, *arguments)
        return await asyncio.wrap_future(future)

    def _submit_task(self, pool_name: _PoolName, task_name: str, *arguments: Any) -> Future[Any]:
        with self._lock:
            if pool_name not in self._pools:
                niceness = _BACKGROUND_NICENESS if pool_name in _BACKGROUND_POOLS else 0
                timeout = None if pool_name == "training" else self._settings.page_seconds
                self._pools[pool_name] = WorkerPool(_POOL_SIZES[pool_name], timeout, niceness)
            return self._pools[pool_name].submit_call(
                _run_task, pool_name, task_name, self._settings, *arguments
            )


def _run_task(pool_name: _PoolName, task_name: str, *arguments: Any) -> Any:
    """Look the task up by name in the worker, so that only the worker imports the models."""
    module = importlib.import_module(f"app.services.inference_tasks.{pool_name}")
    return getattr(module, task_name)(*arguments)
