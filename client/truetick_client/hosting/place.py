"""One server's place in a game's folder, which several hosts on one machine may use at once.

saves.sqlite    shared by all
recordings/     of the first place. The second has recordings-2/, and so on
server.log      likewise
.hosts/
    N.taken     locked for as long as a host wants place N
    N.running   locked until its server has ended, which may be a little later
    N.open      there unless the host left in order. It holds a digest of the rules and the settings
"""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from truetick.errors import TruetickError

HOSTS_MAX = 16  # Of one game, in one folder, at one time. Over: the next cannot start.
RECORDINGS_KEPT = "200MB"  # In each place. Over: the oldest are deleted.


class Place:
    """The first place that is free. It is held until this process ends. Taking it may raise OSError."""

    def __init__(self, folder: Path, version: str) -> None:
        """Only a server of the same `version` brings back the rooms of one that was cut off."""
        self._folder = folder
        self._version = version
        state = folder / ".hosts"
        state.mkdir(parents=True, exist_ok=True)
        number, self._taken = _take_first_free(state)
        self._running = FileLock(state / f"{number}.running")
        self._open_note = state / f"{number}.open"
        self._suffix = "" if number == 1 else f"-{number}"
        self.log = folder / f"server{self._suffix}.log"

    def is_vacant(self) -> bool:
        """Whether the last server here has ended. That of a host who was just killed is still stopping."""
        with suppress(Timeout):
            self._running.acquire(blocking=False)
        return self._running.is_locked

    def serve_options(self) -> list[str]:
        options = [
            f"--record={self._folder / f'recordings{self._suffix}'}",
            f"--keep={RECORDINGS_KEPT}",
            f"--saves={self._folder / 'saves.sqlite'}",
        ]
        with suppress(FileNotFoundError):
            if self._open_note.read_bytes() == self._version.encode():
                options.append("--resume")
        return options

    def note_open(self) -> None:
        with suppress(OSError):  # With a full disk the game goes on, and only cannot be brought back.
            self._open_note.write_bytes(self._version.encode())

    def note_left_in_order(self) -> None:
        with suppress(OSError):
            self._open_note.unlink()

    def give_up(self) -> None:
        """Let the next host have this place. It will wait for our server to end."""
        self._taken.release()


def _take_first_free(state: Path) -> tuple[int, FileLock]:
    for number in range(1, HOSTS_MAX + 1):
        lock = FileLock(state / f"{number}.taken")
        with suppress(Timeout):
            lock.acquire(blocking=False)
            return number, lock
    raise TruetickError(f"{HOSTS_MAX} servers are using {state.parent} already, so stop one of them first")
