"""`/health`, `/ready` and `/metrics`."""

import asyncio
from collections.abc import Iterator

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from backstory.errors import StoreError
from backstory.memory import Backstory
from backstory.server import guard
from backstory.server.callers import caller_of
from backstory.server.metrics import metrics_of
from backstory.server.refusals import Refusal
from backstory.store import jobs


def install(app: FastAPI, store: Backstory) -> None:
    registry = metrics_of(app).registry

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.api_route("/ready", methods=["GET", "HEAD"])
    async def ready(request: Request) -> dict[str, str]:
        if not request.scope[guard.READY]:
            raise Refusal(503, "the store is unavailable; the server's log has the cause")
        return {"status": "ok"}

    @app.get("/metrics")
    async def metrics(request: Request) -> Response:
        caller_of(request).may_see_all()
        # Not on the threads of the API, which may all be waiting for the store.
        stored = await asyncio.to_thread(generate_latest, _StoreMetrics(store, request.scope[guard.READY]))
        return Response(generate_latest(registry) + stored, media_type=CONTENT_TYPE_LATEST)


class _StoreMetrics(Collector):
    def __init__(self, store: Backstory, up: bool) -> None:
        self._store = store
        self._up = up

    def collect(self) -> Iterator[Metric]:
        waiting = GaugeMetricFamily(
            "backstory_jobs", "The store's background work.", labels=["kind", "state"]
        )
        try:
            if self._up:  # A scrape must not wait for a store that is down: that is when it matters most.
                with self._store._record.database.read() as db:
                    for backlog in jobs.backlog(db):
                        waiting.add_metric([backlog.kind, "pending"], backlog.pending)
                        waiting.add_metric([backlog.kind, "failed"], backlog.failed)
        except StoreError:
            self._up = False
        yield GaugeMetricFamily("backstory_store_up", "Whether the store answers.", int(self._up))
        yield waiting
