"""What the title screen remembers of one game, in a small JSON file."""

import json
import logging
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from truetick.windows import when_not_in_use
from truetick_client.launcher.plans import Host, Join, Plan

log = logging.getLogger("truetick")

FILE_BYTES_MAX = 65_536  # Over: the file counts as damaged.
# A password is never written. This stands in for it, so that a game which had one is not opened without.
FORGOTTEN_PASSWORD = ""


class Memory:
    """The player's name, the last address, and the game that they are in.

    That game is still in the file at the next start only if the program died. None of this is precious, so a
    file that is damaged or cannot be written costs only what it would have held.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        stored = _read(path)
        self.name = _text(stored.get("name"))
        self.address = _text(stored.get("address"))
        self.unfinished = _plan(stored.get("unfinished"))

    def save(self) -> None:
        stored: dict[str, object] = {"name": self.name, "address": self.address}
        if self.unfinished is not None:
            password = None if self.unfinished.password is None else FORGOTTEN_PASSWORD
            stored["unfinished"] = asdict(self.unfinished) | {"password": password}
        # Two windows of one game may save at once, so each writes a file of its own first.
        new = self._path.with_suffix(f".{os.getpid()}.new")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            try:
                new.write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")
                when_not_in_use(os.replace, new, self._path)
            finally:
                new.unlink(missing_ok=True)
        except OSError as error:
            log.info("the name and address cannot be remembered in %s: %s", self._path, error)


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            stored = json.loads(file.read(FILE_BYTES_MAX))  # Given bytes, it knows UTF-16 and a BOM.
    except (OSError, RecursionError, ValueError):
        return {}
    return stored if isinstance(stored, dict) else {}


def _text(value: object) -> str:
    if not isinstance(value, str):
        return ""
    return value.encode(errors="ignore").decode()  # JSON can spell half of a character.


def _plan(stored: object) -> Plan | None:
    """Return the plan that `save` wrote, or None for anything else."""
    if not isinstance(stored, dict):
        return None
    password = None if stored.get("password") is None else FORGOTTEN_PASSWORD
    match stored:
        case {"is_open": bool(is_open), "settings": dict(settings), "port": int(port)} if 0 < port < 2**16:
            return Host(is_open, settings, port, password)
        case {"address": str(address), "code": str(code)}:
            return Join(_text(address), code=_text(code))
        case {"address": str(address), "any_room": bool(any_room), "private": False}:
            return Join(_text(address), any_room=any_room)
    return None
