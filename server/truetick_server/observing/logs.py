"""A server's log: text or JSON, written by a thread, so that a reader who has stopped holds up no tick."""

import json
import logging
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

LINES_WAITING_MAX = 10_000
LINES_PER_SECOND_MAX = 100  # Below the level of a warning, after a burst of ten times as many.
_FLUSH_SECONDS_MAX = 2


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        facts = {"time": when, "level": record.levelname.lower(), "message": record.getMessage()}
        return json.dumps(
            facts | {key: getattr(record, key) for key in ("room", "traceback") if hasattr(record, key)}
        )


class _Relay(logging.Handler):
    def __init__(self, outputs: list[logging.Handler]) -> None:
        super().__init__()
        self.lines: queue.Queue[logging.LogRecord | None] = queue.Queue()
        self.thread = threading.Thread(target=self._run, name="truetick-log", daemon=True)
        self._outputs = outputs
        self._dropped, self._paid_until = 0, 0.0

    def emit(self, record: logging.LogRecord) -> None:
        now = time.monotonic()
        chatty = record.levelno < logging.WARNING and self._paid_until - now > 10
        if chatty or self.lines.qsize() >= LINES_WAITING_MAX:
            self._dropped += 1
            return
        self._paid_until = max(self._paid_until, now) + 1 / LINES_PER_SECOND_MAX
        if self._dropped:
            record.msg, record.args = (
                f"{record.getMessage()} ({self._dropped:,} lines left out before this)",
                (),
            )
        self._dropped = 0
        self.lines.put(record)

    def _run(self) -> None:
        while record := self.lines.get():
            for output in self._outputs:
                output.emit(record)


@contextmanager
def relayed_logs(style: str) -> Iterator[None]:
    log = logging.getLogger("truetick")
    outputs, relay = log.handlers, _Relay(log.handlers)
    for output in outputs if style == "json" else ():
        output.setFormatter(JsonFormatter())
    log.handlers = [relay]
    relay.thread.start()
    try:
        yield
    finally:
        relay.lines.put(None)
        relay.thread.join(_FLUSH_SECONDS_MAX)
        log.handlers = outputs
