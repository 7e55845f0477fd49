"""Prometheus metrics. Those of the data are read from the store when they are scraped."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from eigenwatch.errors import InputError
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.store.database import Database


class Metrics:
    def __init__(self, database: Database) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_Stored(database))
        self._inputs = Counter(
            "eigenwatch_inputs", "Inputs received.", ["source", "result"], registry=registry
        )
        self._seconds = Histogram(
            "eigenwatch_input_seconds", "Time to read and commit an input.", registry=registry
        )
        self.requests = Histogram(
            "eigenwatch_http_seconds", "Time to answer.", ["route", "status"], registry=registry
        )
        self.job_up = Gauge(
            "eigenwatch_job_up", "Whether a job's last run succeeded.", ["job"], registry=registry
        )

    @contextmanager
    def receiving(self, source: str) -> Iterator[None]:
        result = "failed"
        try:
            with self._seconds.time():
                yield
            result = "accepted"
        except InputError as error:
            result = "failed" if isinstance(error, UnavailableError) else "refused"
            raise
        finally:
            self._inputs.labels(source, result).inc()


class _Stored(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[Metric]:
        try:
            status = self._database.status()
        except UnavailableError:
            status = None
        yield GaugeMetricFamily("eigenwatch_database_up", "Whether it answers.", bool(status))
        if status is None:
            return
        day = status.last_trading_day
        midnight = datetime.combine(day, time(), UTC).timestamp() if day else math.nan
        for name, text, value in [
            ("last_day_timestamp_seconds", "The last trading day, at 00:00 UTC.", midnight),
            ("trading_days", "Trading days stored.", status.trading_days),
            ("revision", "The latest commit.", status.revision),
            ("open_alerts", "Alerts that have not ended.", status.open_alerts),
            ("undelivered_alerts", "Alerts that wait in the outbox.", status.undelivered_alerts),
        ]:
            yield GaugeMetricFamily(f"eigenwatch_{name}", text, value)
        models = {
            name: vars(model) | vars(model.health) for name, model in status.models.items() if model
        }
        for figure, text in [
            ("assets", "Assets in the latest snapshot."),
            ("mean_volatility", "Their mean daily volatility."),
            ("coverage", "The share of them with a return on the day."),
            ("recent_bias", "Realised over forecast volatility lately."),
            ("condition_number", "Of the cleaned correlation matrix."),
        ]:
            family = GaugeMetricFamily(f"eigenwatch_model_{figure}", text, labels=["model"])
            for name, figures in models.items():
                family.add_metric([name], figures[figure])
            yield family
