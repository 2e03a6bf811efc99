"""What `/metrics` tells Prometheus."""

from collections.abc import Iterator

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from trtface.detector import Detector
from trtface.server.monitor import Monitor

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_OF_A_SOURCE = (
    (GaugeMetricFamily, "source_up", "1 while frames come, and otherwise 0", lambda s: s["state"] == "live"),
    (GaugeMetricFamily, "frames_per_second", "Frames searched a second, lately", lambda s: s["fps"]),
    (GaugeMetricFamily, "delay_seconds", "From capture to boxes, lately", lambda s: (s["delay_ms"] or 0) / 1e3),
    (GaugeMetricFamily, "faces", "Faces in the latest frame", lambda s: s["faces"]),
    (CounterMetricFamily, "frames", "Frames searched", lambda s: s["frames"]),
    (CounterMetricFamily, "dropped_frames", "Frames that a newer one overtook", lambda s: s["dropped"]),
    (CounterMetricFamily, "tracks", "Tracks begun", lambda s: s["tracks"]),
)


class Metrics(Collector):
    def __init__(self, monitor: Monitor, detector: Detector, version: str) -> None:
        self._monitor, self._detector, self._version = monitor, detector, version
        disable_created_metrics()
        self._registry = registry = CollectorRegistry()
        self._info = Info("trtface", "What is running", registry=registry)
        self._requests = Counter("trtface_detect_requests", "Answers to POST /detect", ["status"], registry=registry)
        self._seconds = Histogram("trtface_detect_seconds", "Time to answer POST /detect with faces", registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def count_request(self, status: int, seconds: float) -> None:
        self._requests.labels(status).inc()
        if status == 200:
            self._seconds.observe(seconds)

    def text(self) -> bytes:
        detector = self._detector  # under a time budget, its backend changes
        self._info.info({"version": self._version, "backend": detector.backend, "precision": detector.precision})
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        statuses = [feed.status() for feed in self._monitor.feeds.values()]
        for kind, name, meaning, value in _OF_A_SOURCE:
            family = kind(f"trtface_{name}", meaning, labels=["source"])
            for status in statuses:
                family.add_metric([status["source"]], value(status))
            yield family
