"""What `/metrics` tells Prometheus. No label holds a name that a client chose."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from truetick_server.observing.profile import Stopwatch
from truetick_server.observing.stats import TickStats

if TYPE_CHECKING:
    from truetick_server.server import Server

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.05, 0.25, 1)
_BUCKETS_NS = [round(seconds * 1e9) for seconds in _BUCKETS]


class _Histogram:
    """prometheus_client's own takes two locks for each value, which 12,000 ticks a second cannot afford."""

    def __init__(self, name: str, meaning: str) -> None:
        self._name, self._meaning = f"truetick_{name}", meaning
        self._counts, self._sum_ns = [0] * (len(_BUCKETS) + 1), 0

    def add(self, value_ns: int) -> None:
        self._counts[bisect_left(_BUCKETS_NS, value_ns)] += 1
        self._sum_ns += value_ns

    def family(self) -> Metric:
        bounds = [*(str(float(seconds)) for seconds in _BUCKETS), "+Inf"]
        buckets = list(zip(bounds, accumulate(self._counts), strict=True))
        return HistogramMetricFamily(self._name, self._meaning, buckets, self._sum_ns / 1e9)


class Metrics(Collector):
    def __init__(self, server: "Server") -> None:
        self.all_ticks, self.main_ticks = TickStats(), TickStats()  # For /stats.
        self.sent_bytes = self.received_bytes = 0
        self.warned_ns: dict[str, int] = {}  # When each warning may next be given, by any room.
        self.stopwatch = Stopwatch(server.clock, profiling=server.options.profile)
        self._server, self._registry = server, CollectorRegistry()
        ours = {"namespace": "truetick", "registry": self._registry}
        counter: Callable[..., Counter] = partial(Counter, **ours)  # type: ignore[arg-type]
        self._lateness = _Histogram("tick_lateness_seconds", "How long after its deadline a tick began.")
        self._cost = _Histogram("tick_cost_seconds", "How long a tick took, sending left out.")
        self.given_up = counter("ticks_given_up", "Ticks' worth of time that was too late to catch up.")
        self.crashes = counter("room_crashes", "Rooms whose game raised.")
        self.refusals = counter(
            "refusals", "Connections and requests that were turned away or cut off.", ["reason"]
        )
        self.moves = counter("room_moves", "Rooms that came from or went to another node.", ["way"])
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def ticked(self, late_ns: int, cost_ns: int, *, is_main: bool) -> None:
        self._lateness.add(late_ns)
        self._cost.add(cost_ns)
        self.all_ticks.add(late_ns, cost_ns)
        if is_main:
            self.main_ticks.add(late_ns, cost_ns)

    def collect(self) -> Iterator[Metric]:
        yield self._lateness.family()
        yield self._cost.family()
        rooms, disk = list(self._server.rooms.values()), self._server.rooms.disk
        authorities, tapes = [room.authority for room in rooms], [room.tape for room in rooms if room.tape]
        lags = [
            (tape.recorder.tick - tape.written_tick) / tape.recorder.header.setup.tick_rate for tape in tapes
        ]
        for name, value, meaning in (
            ("rooms", len(rooms), "Rooms that are open."),
            ("connections", len(self._server.connections), "Sockets that are open."),
            ("players", sum(len(one.players) for one in authorities), "Players who are connected."),
            (
                "players_away",
                sum(len(one.roster.away) for one in authorities),
                "Seats held for dropped players.",
            ),
            ("spectators", sum(len(one.watching) - len(one.players) for one in authorities), "Spectators."),
            ("recorder_lag_seconds", max(lags, default=0), "The most game time that a room has not written."),
            (
                "recorder_backlog_bytes",
                sum(tape.recorder.backlog_bytes for tape in tapes),
                "Waiting for the disk.",
            ),
            (
                "recorders_failing",
                sum(bool(t.failure or t.recorder.dropping) for t in tapes),
                "Rooms losing ticks.",
            ),
            ("disk_free_bytes", disk.free_bytes if disk else 0, "Left on the disk of the recordings."),
            ("disk_low", bool(disk and disk.is_low), "1 if that is under disk_free_bytes_min."),
        ):
            yield GaugeMetricFamily(f"truetick_{name}", meaning, value)
        if usher := self._server.usher:
            yield GaugeMetricFamily("truetick_directory_up", "1 if Redis answers.", usher.member.connected)
        for name, value, meaning in (
            ("sent_bytes", self.sent_bytes, "In messages to clients."),
            ("received_bytes", self.received_bytes, "From all sockets."),
        ):
            yield CounterMetricFamily(f"truetick_{name}", meaning, value)

    def text(self) -> str:
        return generate_latest(self._registry).decode()
