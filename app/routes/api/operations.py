"""Health check and metrics, for load balancers and monitoring."""

from collections.abc import Iterator

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

from app.schemas import HealthResponse
from app.server.auth import AppContextDep, ReaderDep
from app.server.responses import JsonResponse, TypedRoute
from app.services.health import check_health
from store.statistics import get_statistics

router = APIRouter(tags=["Operations"], route_class=TypedRoute)


@router.get("/health")
def get_health(context: AppContextDep) -> JsonResponse[HealthResponse]:
    """Return 200 if the server can query its database and store changes, otherwise 503."""
    check_health(context)
    return JsonResponse(HealthResponse(status="ready"))


@router.get("/metrics", response_class=Response)
def get_metrics(context: AppContextDep, _: ReaderDep) -> Response:
    """Get metrics in the Prometheus text format."""
    with context.database.read() as connection:
        statistics = get_statistics(connection)

    class DatabaseCollector(Collector):
        def collect(self) -> Iterator[GaugeMetricFamily]:
            for name, count in statistics.items():
                yield GaugeMetricFamily(f"rubricator_{name}", name.replace("_", " "), count)

    registry = CollectorRegistry()
    registry.register(DatabaseCollector())
    body = generate_latest(REGISTRY) + generate_latest(registry)
    return Response(body, media_type=CONTENT_TYPE_LATEST)
