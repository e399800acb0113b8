"""The keeper: a small process between a program and its server, which ends the server when the program ends.

The server cannot see to that alone, since the game's code may hang it. Nor can the program, which may be
killed. The keeper runs none of the author's code, and outlives the program by just long enough.

Its input is a `Job` as a line of JSON, and later the line `end`. Its output is a line of JSON when the server
is listening, and another when the server has ended. server_process.py is the other end.
"""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import IO

from truetick.errors import TruetickError
from truetick.protocol.parent import END, RESTART
from truetick.windows import reason_of
from truetick_client.hosting.job import NO_CONSOLE, STOP_SECONDS_MAX, Job
from truetick_client.hosting.place import Place

LOG_BYTES_MAX = 1_000_000  # Over: the log is renamed to server.log.1, and a new one begins.
_LINE_BYTES_MAX = 10_000  # Over: the rest counts as another line.
_UNSTARTED_STOP_SECONDS_MAX = 1  # A server that has had no players has nothing to save.
_LAST_WORDS_SECONDS_MAX = 1  # A process that the game has started may keep the server's output open.
_LOOK_SECONDS = 0.02
_ERROR_PREFIX = "truetick: "  # Of the line with which a command ends in failure.


class Program:
    """Watches the program that started us."""

    def __init__(self, process_id: int) -> None:
        self._process_id = process_id
        self._said: str | None = None
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        line = ""
        with suppress(OSError):
            line = sys.stdin.readline()
        self._said = END if line.strip() == END else RESTART

    def wish(self) -> str | None:
        """END if it has asked for that, RESTART if it has died, and until then None."""
        # The pipe stays open after the program's death if it has forked, which it cannot on Windows.
        if self._said is None and sys.platform != "win32" and os.getppid() != self._process_id:
            return RESTART
        return self._said


class Server:
    """`truetick serve`. With no `log`, its log goes to our own standard error."""

    def __init__(self, arguments: list[str], log: Path | None) -> None:
        self.announcement: dict[str, object] | None = None
        self._last_lines: deque[str] = deque(maxlen=2)
        self._log = None
        if log is not None:
            self._log = RotatingFileHandler(log, maxBytes=LOG_BYTES_MAX, backupCount=1, encoding="utf-8")
        self.process = subprocess.Popen(
            [sys.executable, "-m", "truetick", "serve", "--stop-with-stdin", "--json", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if log else sys.stderr,
            creationflags=NO_CONSOLE if log else 0,
        )
        self._reader = threading.Thread(target=self._read, args=(self.process.stdout,), daemon=True)
        self._reader.start()

    def _read(self, output: IO[bytes]) -> None:
        while data := output.readline(_LINE_BYTES_MAX):
            line = data.decode(errors="replace").rstrip()
            # The log shares this pipe, so the start of one of its lines may come first.
            _, start, rest = line.partition('{"url": ')
            if start and self.announcement is None:
                with suppress(ValueError):
                    self.announcement = json.JSONDecoder().raw_decode(start + rest)[0]
            elif line:
                self._last_lines.append(line)
                if self._log:
                    self._log.emit(logging.makeLogRecord({"msg": line}))

    def stop(self, wish: str) -> None:
        with suppress(subprocess.TimeoutExpired):
            assert self.process.stdin is not None
            with suppress(OSError), self.process.stdin as server_input:
                server_input.write(f"{wish}\n".encode())
            self.process.wait(STOP_SECONDS_MAX if self.announcement else _UNSTARTED_STOP_SECONDS_MAX)
        self.process.kill()

    def wait(self) -> dict[str, object]:
        """Return how it ended."""
        status = self.process.wait()
        self._reader.join(_LAST_WORDS_SECONDS_MAX)
        return {"status": status, "cause": self._cause(status) if status else ""}

    def _cause(self, status: int) -> str:
        before, last = ["", "", *self._last_lines][-2:]
        if status == 1 and last.startswith(f"{_ERROR_PREFIX}the game raised"):
            return f"{last.removeprefix(_ERROR_PREFIX)} ({before})"  # That is a traceback's last line.
        if last.startswith(_ERROR_PREFIX) or (status == 1 and last):
            return last.removeprefix(_ERROR_PREFIX)
        return f"its process ended with status {status}"


def keep(job: Job) -> dict[str, object]:
    """Run the server until it or the program ends, and return how it ended."""
    program = Program(job.program)
    place = None if job.folder is None else Place(Path(job.folder), job.version)
    while place and not place.is_vacant():
        if program.wish():
            return {"status": 0, "cause": ""}
        time.sleep(_LOOK_SECONDS)
    options = place.serve_options() if place else []
    server = Server([*options, *job.options, "--", job.game], place.log if place else None)

    is_open = False
    wish = None
    while wish is None and server.process.poll() is None:
        if server.announcement and not is_open:
            is_open = True
            if place:
                place.note_open()
            _report(server.announcement)
        time.sleep(_LOOK_SECONDS)
        wish = program.wish()

    if place:
        if is_open and wish == END:
            place.note_left_in_order()
        place.give_up()
    if wish is not None:
        server.stop(wish if place else END)  # With no place, nothing would bring its rooms back.
    return server.wait() | {"log": str(place.log) if place else None}


def _report(news: dict[str, object]) -> None:
    with suppress(OSError):  # The program has gone.
        print(json.dumps(news), flush=True)


def main() -> None:
    line = sys.stdin.readline()
    if not line:
        return
    job = Job(**json.loads(line))
    logging.raiseExceptions = False  # A full disk loses lines of the log, and nothing else.
    try:
        _report(keep(job))
    except TruetickError as error:
        _report({"status": 2, "cause": str(error)})
    except OSError as error:
        _report({"status": 2, "cause": f"cannot use {error.filename or job.folder}: {reason_of(error)}"})
    os._exit(0)  # Python would otherwise wait for the lock that the thread reading our input holds.


if __name__ == "__main__":
    main()
