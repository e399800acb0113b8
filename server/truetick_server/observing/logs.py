"""A server's log, as text or JSON. A thread writes it, so that a reader who has stopped holds up no tick."""

import json
import logging
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

LINES_WAITING_MAX = 10_000  # Over: lines of every level are dropped.
LINES_PER_SECOND_MAX = 100  # Over, once the burst is used up: lines below the level of a warning are dropped.
_BURST_SECONDS = 10  # This many seconds' worth of lines may come at once.
_FLUSH_SECONDS_MAX = 2  # Over: the server exits without writing the lines that still wait.
_OPTIONAL_KEYS = ("room", "traceback")  # A caller gives these in `extra`.


class JsonFormatter(logging.Formatter):
    """Formats each record as a JSON object on one line, for `--log-format json`."""

    def format(self, record: logging.LogRecord) -> str:
        created = datetime.fromtimestamp(record.created, UTC)
        line = {
            "time": created.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        for key in _OPTIONAL_KEYS:
            if hasattr(record, key):
                line[key] = getattr(record, key)
        return json.dumps(line)


class _Relay(logging.Handler):
    """Queues records for a thread of its own, which passes them to the real handlers.

    Any thread may log, and none waits for the output: `logging` holds a lock round `emit`, which only queues
    or drops. The first line to get through after some were dropped says how many.
    """

    def __init__(self, outputs: list[logging.Handler]) -> None:
        super().__init__()
        self._outputs = outputs
        self._waiting: queue.Queue[logging.LogRecord | None] = queue.Queue()  # None ends the thread.
        self._thread = threading.Thread(target=self._run, name="truetick-log", daemon=True)
        self._dropped = 0
        # When the lines so far would have been done, had they come no faster than LINES_PER_SECOND_MAX.
        self._caught_up_seconds = 0.0

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Give the thread a short while to write the lines that are waiting."""
        self._waiting.put(None)
        self._thread.join(_FLUSH_SECONDS_MAX)

    def emit(self, record: logging.LogRecord) -> None:
        now_seconds = time.monotonic()
        too_fast = self._caught_up_seconds - now_seconds > _BURST_SECONDS
        is_minor = record.levelno < logging.WARNING
        if (too_fast and is_minor) or self._waiting.qsize() >= LINES_WAITING_MAX:
            self._dropped += 1
            return
        self._caught_up_seconds = max(self._caught_up_seconds, now_seconds) + 1 / LINES_PER_SECOND_MAX
        if self._dropped:
            record.msg = f"{record.getMessage()} ({self._dropped:,} lines left out before this)"
            record.args = ()
            self._dropped = 0
        self._waiting.put(record)

    def _run(self) -> None:
        while True:
            record = self._waiting.get()
            if record is None:
                return
            for output in self._outputs:
                output.emit(record)


@contextmanager
def relayed_logs(style: str) -> Iterator[None]:
    """Within this block, a thread writes truetick's log. `style` is "text" or "json"."""
    log = logging.getLogger("truetick")
    outputs = log.handlers
    if style == "json":
        for output in outputs:
            output.setFormatter(JsonFormatter())
    relay = _Relay(outputs)
    log.handlers = [relay]
    relay.start()
    try:
        yield
    finally:
        relay.stop()
        log.handlers = outputs
