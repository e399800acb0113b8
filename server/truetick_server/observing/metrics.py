"""What `/metrics` tells Prometheus. No label holds a name that a client chose."""

from collections.abc import Iterator, Sequence

import numpy as np
from prometheus_client import CollectorRegistry, Counter, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from truetick.world.fields import Column
from truetick_server.observing.reports import ServerReport
from truetick_server.observing.stats import TickStats

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.05, 0.25, 1)
_BUCKETS_NS = [round(seconds * 1e9) for seconds in _BUCKETS_SECONDS]
TICKS_COUNTED_AT_ONCE = 1024  # Fewer than a `TickStats` keeps.


class _Histogram:
    """Counts durations, many at once. prometheus_client's own takes two locks for each, which is too slow."""

    def __init__(self, name: str, meaning: str) -> None:
        self._name = f"truetick_{name}"
        self._meaning = meaning
        self._counts = np.zeros(len(_BUCKETS_NS) + 1, np.int64)  # The last is for all that is longer.
        self._sum_ns = 0

    def add(self, values_ns: Column) -> None:
        self._counts += np.bincount(np.searchsorted(_BUCKETS_NS, values_ns), minlength=len(self._counts))
        self._sum_ns += int(values_ns.sum())

    def family(self) -> Metric:
        bounds = [str(float(seconds)) for seconds in _BUCKETS_SECONDS] + ["+Inf"]
        buckets = list(zip(bounds, self._counts.cumsum().tolist(), strict=True))
        return HistogramMetricFamily(self._name, self._meaning, buckets, self._sum_ns / 1e9)


class Metrics(Collector):
    """The server's counters. Whoever sees something happen counts it here. Any thread may use a `Counter`."""

    _report: ServerReport  # While `text` runs.

    def __init__(self) -> None:
        self.all_ticks = TickStats()
        self.main_ticks = TickStats()
        self.sent_bytes = 0
        self.received_bytes = 0
        self._uncounted_ticks = 0  # The latest of `all_ticks`, which the histograms lack.
        self._registry = CollectorRegistry()
        self._lateness = _Histogram("tick_lateness_seconds", "How long after its deadline a tick began.")
        self._cost = _Histogram("tick_cost_seconds", "How long a tick took, sending left out.")
        self.given_up = self._counter("ticks_given_up", "Ticks' worth of time that was too late to catch up.")
        self.crashes = self._counter("room_crashes", "Rooms whose game raised.")
        self.refusals = self._counter(
            "refusals", "Connections and requests that were turned away or cut off.", ["reason"]
        )
        self.moves = self._counter("room_moves", "Rooms that came from or went to another node.", ["way"])
        self.server_commands = self._counter(
            "server_commands", "That have run, or were refused.", ["outcome"]
        )
        self.service_events = self._counter("service_events", "Tries at delivering an event.", ["outcome"])
        self.service_blocked_seconds: float | None = None  # None if there is no service.
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def _counter(self, name: str, meaning: str, labels: Sequence[str] = ()) -> Counter:
        return Counter(name, meaning, labels, namespace="truetick", registry=self._registry)

    def ticked(self, late_ns: int, cost_ns: int, is_main: bool) -> None:
        self.all_ticks.add(late_ns, cost_ns)
        if is_main:
            self.main_ticks.add(late_ns, cost_ns)
        self._uncounted_ticks += 1
        if self._uncounted_ticks == TICKS_COUNTED_AT_ONCE:
            self._count_ticks()

    def _count_ticks(self) -> None:
        late_ns, cost_ns = self.all_ticks.latest(self._uncounted_ticks)
        self._uncounted_ticks = 0
        self._lateness.add(late_ns)
        self._cost.add(cost_ns)

    def text(self, report: ServerReport) -> str:
        """The page: the counters, with gauges read from the report."""
        self._report = report
        self._count_ticks()
        return generate_latest(self._registry).decode()

    def collect(self) -> Iterator[Metric]:
        """prometheus_client calls this, for the metrics that are not its own objects."""
        yield self._lateness.family()
        yield self._cost.family()
        for name, value, meaning in _gauges(self._report):
            yield GaugeMetricFamily(f"truetick_{name}", meaning, value)
        if self.service_blocked_seconds is not None:
            meaning = "For how long one call has kept the service from all else."
            yield GaugeMetricFamily("truetick_service_blocked_seconds", meaning, self.service_blocked_seconds)
        yield CounterMetricFamily("truetick_sent_bytes", "In messages to clients.", self.sent_bytes)
        yield CounterMetricFamily("truetick_received_bytes", "From all sockets.", self.received_bytes)


def _gauges(report: ServerReport) -> Iterator[tuple[str, float, str]]:
    """The name, value and meaning of each."""
    rooms = [room.status for room in report.rooms]
    recordings = [room.recording for room in report.rooms]
    longest_lag = max((recording.lag_seconds for recording in recordings), default=0)
    yield "rooms", len(rooms), "Rooms that are open."
    yield "rooms_parked", report.parked_rooms, "Rooms that wait for other rules. /stats names them."
    yield "connections", report.connections, "Sockets that are open."
    yield "players", sum(room.connected_players for room in rooms), "Players who are connected."
    yield "players_away", sum(room.away_players for room in rooms), "Seats held for dropped players."
    yield "spectators", sum(room.spectators for room in rooms), "Spectators."
    yield "recorder_lag_seconds", longest_lag, "The most game time that a room has not written."
    yield "recorder_backlog_bytes", sum(one.backlog_bytes for one in recordings), "Waiting for the disk."
    yield "recorders_failing", sum(one.is_losing_ticks for one in recordings), "Rooms losing ticks."
    yield "disk_free_bytes", report.disk_free_bytes, "Left on the disk of the recordings."
    yield "disk_low", report.disk_is_low, "1 if that is under disk_free_bytes_min."
    if report.directory_is_up is not None:
        yield "directory_up", report.directory_is_up, "1 if Redis answers."
    if saves := report.saves:
        yield "saves_up", saves.is_up, "1 if the database of the saves takes writes."
        yield "saves_lag_seconds", saves.lag_seconds, "How long the oldest unwritten batch has waited."
        yield "outbox_waiting", saves.letters_waiting, "Server events that no service has finished with."
        yield "outbox_set_aside", saves.letters_set_aside, "Server events that the service kept failing on."
