"""Stops a hook from writing to a file, a socket or a database, and notes the line that tried.

A hook runs again in every replay, and many times in a check, so whatever it writes is written again each
time. Every process of the check has a guard. It lets all else through: reading, the terminal, and whatever
the game does as it is imported.

Python's audit hooks tell of opening, connecting, deleting and the like. They do not tell of using what is
open already, so each of those is watched from the moment at which it is opened:

    A file           `open` gives it a `write` that asks the guard first.
    A socket         Its class gets such a `send`.
    PostgreSQL       So does psycopg's cursor, whose socket is out of Python's sight.
    SQLite           `sqlite_writes.py` has SQLite itself ask the guard.

This finds mistakes, and is no sandbox: a library that writes from C, or from another thread, gets past it.
"""

import builtins
import importlib.util
import io
import os
import sys
from collections.abc import Callable, Collection
from functools import partial
from types import FrameType
from typing import IO, Any

from truetick.checking.finding import Finding
from truetick.checking.sqlite_writes import SqliteWatch
from truetick.simulation.hooks import run_hook
from truetick.simulation.sight import Sight

FINDINGS_MAX = 16  # Over: a write is still stopped, but its line is not noted.
_HOOK_CALLERS = (run_hook.__code__, Sight._blaming_the_game.__code__)
_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR
_TERMINALS = (1, 2, os.devnull, "/dev/stdout", "/dev/stderr", "/dev/tty", "CON", "CONOUT$")

# What a hook does if it causes each audit event. {} stands for the event's first argument.
_FORBIDDEN_EVENTS = {
    "os.remove": "deletes the file {}",
    "os.rmdir": "deletes the folder {}",
    "shutil.rmtree": "deletes the folder {}",
    "os.rename": "renames the file {}",
    "os.truncate": "writes to the file {}",
    "os.system": "runs another program",
    "os.posix_spawn": "runs another program",
    "subprocess.Popen": "runs another program",
    "socket.getaddrinfo": "connects to {}",
    "socket.gethostbyname": "connects to {}",
    "socket.connect": "connects a socket",
    "socket.sendto": "writes to a socket",
    "socket.sendmsg": "writes to a socket",
}


class WriteStopped(PermissionError):
    """What a hook gets in place of a write that cannot be quietly skipped."""


class WriteGuard:
    """Watches one process for the rest of its life. Make it before the game is imported."""

    def __init__(self, files: Collection[str]) -> None:
        """`files` are the game's own."""
        self._files = files
        self._findings: dict[tuple[str, int], Finding] = {}  # By file and line.
        self._real_open = builtins.open
        self._socket_classes: set[type] = set()
        self._sqlite = SqliteWatch(self._stops)
        vars(builtins)["open"] = self._open
        vars(io)["open"] = self._open  # pathlib uses this one.
        sys.addaudithook(self._audit)

    @property
    def findings(self) -> list[Finding]:
        return list(self._findings.values())

    def _stops(self, deed: str) -> bool:
        """Whether a hook is what is doing this. If so, its line is noted."""
        line = None
        is_logging = False
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame.f_code not in _HOOK_CALLERS:
            module = frame.f_globals.get("__name__", "")
            if line is None and module.startswith("importlib._bootstrap"):
                return False  # A library is being imported, which may write bytecode or a cache of its own.
            if line is None and frame.f_code.co_filename in self._files:
                line = (frame.f_code.co_filename, frame.f_lineno)
            is_logging |= module == "logging"
            frame = frame.f_back
        if frame is None or line is None:
            return False
        if len(self._findings) < FINDINGS_MAX:
            cause = "log" if is_logging else "write"
            finding = Finding(cause, deed, fails=not is_logging, file=line[0], line=line[1])
            self._findings.setdefault(line, finding)
        return True

    def _refuse(self, deed: str) -> None:
        if self._stops(deed):
            raise WriteStopped(f"truetick check has stopped a hook that {deed}")

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _FORBIDDEN_EVENTS:
            if not _is_harmless(arguments[0]):
                self._refuse(_FORBIDDEN_EVENTS[event].format(_name_of(arguments[0])))
        elif event == "open":
            file, _, flags = arguments
            if flags & _WRITING_FLAGS and not _is_harmless(file) and not _is_guarded_open():
                self._refuse(f"writes to the file {_name_of(file)}")
        elif event == "socket.__new__":
            self._watch_sockets(type(arguments[0]))
        elif event == "sqlite3.connect":
            self._sqlite.connecting_to = _name_of(arguments[0])
        elif event == "sqlite3.connect/handle":
            self._sqlite.watch(arguments[0])
        elif event == "import" and arguments[0] == "psycopg":
            self._watch_psycopg()

    # Files

    def _open(self, file: Any, mode: str = "r", *arguments: Any, **named: Any) -> Any:
        """Stands in for `open`."""
        if not set(mode) & set("wxa+") or _is_harmless(file):
            return self._real_open(file, mode, *arguments, **named)
        deed = f"writes to the file {_name_of(file)}"
        # Opening a file to append to it loses nothing, and the line to name is the one that then writes.
        if set(mode) & set("wx") and self._stops(deed):
            return self._real_open(os.devnull, mode.replace("x", "w"), *arguments, **named)
        opened = self._real_open(file, mode, *arguments, **named)
        # `print`, `csv`, `json` and `pickle` all look up `write` on the file, and so find this one.
        for name in ("write", "truncate"):
            vars(opened)[name] = partial(self._write, deed, opened, getattr(opened, name))
        return opened

    def _write(self, deed: str, file: IO[Any], real_method: Callable[..., int], *arguments: Any) -> int:
        if self._stops(deed):
            return 0
        result = real_method(*arguments)
        file.flush()  # The file now refers to itself, so it is no longer closed as soon as it is let go of.
        return result

    # Connections. To skip a write to one would leave the hook waiting for an answer, so these raise.

    def _watch_sockets(self, socket_class: type) -> None:
        is_in_python = socket_class.__module__ != "_socket"  # A class in C cannot be changed.
        if is_in_python and socket_class not in self._socket_classes:
            self._socket_classes.add(socket_class)
            for name in ("send", "sendall"):
                self._guard_method(socket_class, name, "writes to a socket")

    def _watch_psycopg(self) -> None:
        """The game is about to import it. That is done for it here, to change its cursor before any use."""
        if importlib.util.find_spec("psycopg") is not None:
            cursor_class = importlib.import_module("psycopg").Cursor
            for name in ("execute", "executemany", "copy"):
                self._guard_method(cursor_class, name, "uses a PostgreSQL database")

    def _guard_method(self, cls: type, name: str, deed: str) -> None:
        real_method = getattr(cls, name)

        def method(*arguments: Any, **named: Any) -> object:
            self._refuse(deed)
            return real_method(*arguments, **named)

        setattr(cls, name, method)


def _is_guarded_open() -> bool:
    """Whether the audit event in hand comes from `WriteGuard._open`, which has judged it already."""
    caller_of_audit = sys._getframe(2)
    return caller_of_audit.f_code is WriteGuard._open.__code__


def _name_of(file: object) -> str:
    if isinstance(file, str | bytes | os.PathLike):
        return os.fsdecode(file)
    return str(file)


def _is_harmless(file: object) -> bool:
    """Whether that path or descriptor is the terminal, or a place where libraries keep compiled code."""
    if isinstance(file, int):
        return file in _TERMINALS
    name = _name_of(file)
    return name in _TERMINALS or "__pycache__" in name
