"""Prometheus metrics. No label holds anything that a caller chose, such as a user's name or a path."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.applications import Starlette

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    """One server's. A part with metrics of its own registers them with `registry`."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "backstory_requests", "Requests that ended.", ["method", "route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "backstory_response_seconds",
            "Time until a response began.",
            ["route"],
            buckets=SECONDS,
            registry=registry,
        )
        self.open = Gauge("backstory_open_requests", "Requests and streams in progress.", registry=registry)


def metrics_of(app: Starlette) -> Metrics:
    metrics: Metrics = app.state.metrics
    return metrics
