"""What the server tells Prometheus."""

from collections.abc import Iterator
from dataclasses import astuple

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from chronotext._server.watch import ModelReloader

_SECONDS = 0.0005, 0.001, 0.0025, 0.01, 0.05, 0.25, 1, 5


class Metrics(Collector):
    def __init__(self, watch: ModelReloader) -> None:
        self._watch, self._registry = watch, CollectorRegistry()
        self._requests = Histogram(
            "chronotext_request_seconds",
            "The time taken by each request.",
            ["path", "status"],
            buckets=_SECONDS,
            registry=self._registry,
        )
        self.documents = 0
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def count_request(self, path: str, status: int, seconds: float) -> None:
        self._requests.labels(path, status).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        watch, served = self._watch, self._watch.served
        estimate, recent = served.running_estimate()
        yield InfoMetricFamily("chronotext_model", "The serving model.", {"id": served.model.id})
        for name, meaning, count in (
            ("documents", "Documents answered.", self.documents),
            ("model_swaps", "Replaced model files that were taken.", watch.swaps),
            ("model_refusals", "Replaced model files that could not be used.", watch.refusals),
        ):
            yield CounterMetricFamily(f"chronotext_{name}", meaning, count)
        score, low, high = astuple(estimate)[:3] if estimate else (None, None, None)
        for name, meaning, value in (
            ("model_stale", "1 if the file holds no usable model.", watch.stale),
            ("backtest_score", "Micro F1 in the model's back-test.", served.model.reference.score),
            ("estimate", "Micro F1 on the newest documents.", score),
            ("estimate_low", "The low end of its 90 % interval.", low),
            ("estimate_high", "The high end of its 90 % interval.", high),
            ("estimate_documents", "The documents that it rests on.", recent),
        ):
            if value is not None:
                yield GaugeMetricFamily(f"chronotext_{name}", meaning, value)
