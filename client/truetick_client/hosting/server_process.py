"""A program's handle on a server that it has started, by way of a keeper. No call here waits."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from truetick.errors import TruetickError
from truetick.protocol.parent import END, PORT_IN_USE_TEXT
from truetick.text import printable
from truetick.windows import reason_of
from truetick_client.hosting.job import NO_CONSOLE, Job

_KEEPER = "truetick_client.hosting.keeper"


class PortInUse(TruetickError):
    """The server could not start because another program has its port."""


def child_environment() -> dict[str, str]:
    """Return our environment, less the variables that a truetick command would take for its options."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TRUETICK_")}
    return kept | {"PYTHONUNBUFFERED": "1"}


class ServerProcess:
    """Starts the server. It is listening once it has a `url`, and has ended once it has a `status`."""

    def __init__(self, job: Job, variables: Mapping[str, str]) -> None:
        """`variables` are added to the server's environment."""
        self.url: str | None = None
        self.recording: str | None = None
        self.status: int | None = None
        self.cause = ""  # Of a status other than 0.
        self.log: str | None = None
        has_log = job.folder is not None
        try:
            self._keeper = subprocess.Popen(
                [sys.executable, "-m", _KEEPER],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if has_log else None,
                bufsize=0,  # A buffer has a lock, which our thread would be holding if the program forked.
                env=child_environment() | dict(variables),
                # Ctrl-C then reaches the program alone, which stops its server in order.
                start_new_session=True,
                creationflags=NO_CONSOLE if has_log else 0,
            )
        except OSError as error:
            raise TruetickError(f"cannot start the server: {reason_of(error)}") from error
        self._say(json.dumps(job._asdict()))
        threading.Thread(target=self._listen, name="truetick-host", daemon=True).start()

    def has_answered(self) -> bool:
        return self.url is not None or self.has_ended()

    def has_ended(self) -> bool:
        return self.status is not None

    def ask_to_stop(self) -> None:
        """The keeper kills a server that does not, so `has_ended` is certain to follow."""
        assert self._keeper.stdin is not None
        if not self._keeper.stdin.closed:
            self._say(END)
            self._keeper.stdin.close()

    def failure_to_start(self) -> TruetickError:
        port, is_in_use, _ = self.cause.partition(PORT_IN_USE_TEXT)
        if is_in_use and port.startswith("port "):
            return PortInUse(f"{port}{PORT_IN_USE_TEXT}: close the game or the server that has it")
        return TruetickError(f"cannot start the server: {self.cause or 'it ended at once'}")

    def _say(self, line: str) -> None:
        assert self._keeper.stdin is not None
        with suppress(OSError):  # The keeper has ended, and `_listen` finds out why.
            self._keeper.stdin.write(f"{line}\n".encode())

    def _listen(self) -> None:
        assert self._keeper.stdout is not None
        ending: dict[str, Any] = {"status": 1, "cause": "its keeper was killed"}
        with self._keeper.stdout as output:
            for data in output:
                line = data.decode(errors="replace").strip()
                if line.startswith('{"url": '):
                    announcement = json.loads(line)
                    self.recording = announcement["recording"]
                    self.url = announcement["url"]
                elif line.startswith('{"status": '):
                    ending = json.loads(line)
                    break
                elif line:  # Python itself is saying why the keeper cannot run.
                    ending["cause"] = line
        self._keeper.wait()
        self.cause = printable(ending["cause"])
        self.log = ending.get("log")
        self.status = ending["status"]
