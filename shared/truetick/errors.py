"""Errors, sorted by whose fault they are and how much they stop."""

import contextlib
import importlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator

from truetick.text import printable

_STANDARD_LIBRARY = os.path.dirname(contextlib.__file__) + os.sep
_COMPILED_MODULE = "truetick/compiled/"  # How the names of its files begin in a traceback.


class TruetickError(Exception):
    """Something that the user can put right. Its message is one line that names the cause."""


class GameError(TruetickError):
    """Game code used the API wrongly."""


class UnknownNameError(GameError, AttributeError):
    """A misspelt field. Also an AttributeError, so that `hasattr` and `getattr` work."""


class ProtocolError(TruetickError):
    """The other end of a connection broke the protocol. That connection closes, and nothing else."""


class RecordingError(TruetickError):
    """A file is not a recording that we can read."""


class Malformed(ValueError):
    """Bytes from a socket or a file lack the shape that their format demands.

    Only code that has just checked such data raises it. It never reaches a user: `parsing` turns it into an
    error that says whose data it was.
    """


class Refuse(Exception):
    """Raise this in `command` to tell the player no, with a reason. The game goes on."""


class Stuck(BaseException):
    """Raised into a hook that does not return when the server is told to stop."""


class Hung(Stuck):
    """Raised into a hook that has run past the server's limit, and by a replay in place of that hook."""


class GameCrash(Exception):
    """Game code raised. It stops that game, and the recording is kept."""

    def __init__(self, error: BaseException, where: str, tick: int | None = None) -> None:
        when = "" if tick is None else f" on tick {tick}"
        super().__init__(f"the game raised {type(error).__name__} in {where}{when}")
        self.error, self.where, self.tick = error, where, tick

    def report(self) -> str:
        """The game's own traceback, without the engine's frames, and then the tick."""
        summary = traceback.TracebackException.from_exception(self.error)
        if frames := game_frames(summary.stack):
            summary.stack = traceback.StackSummary.from_list(frames)
        elif isinstance(self.error, SyntaxError | Hung):
            summary.stack.clear()
        lines = "".join(summary.format()).splitlines()
        return "\n".join(map(printable, [*lines, f"truetick: {self}"]))


def game_frames(stack: traceback.StackSummary) -> list[traceback.FrameSummary]:
    """The frames that belong neither to the engine nor to Python's machinery for loading a file."""
    is_the_games = game_file_test(libraries=True)
    return [frame for frame in stack if is_the_games(frame.filename)]


def game_file_test(*, libraries: bool = False) -> Callable[[str], bool]:
    """A test of whether a file is the game's own, or with `libraries` anything but the engine's."""
    if getattr(sys, "frozen", False):
        # PyInstaller gives a relative name to all that it has compiled. The game alone is there as source.
        compiled_engine = ("truetick", "<frozen ", "importlib", "contextlib")
        return lambda file: os.path.isabs(file) or (libraries and not file.startswith(compiled_engine))
    packages = [module for name, module in list(sys.modules.items()) if name.startswith("truetick")]
    roots = tuple(
        f"{m.__path__[0]}{os.sep}" for m in packages if "." not in m.__name__ and hasattr(m, "__path__")
    )
    engine = (*roots, _COMPILED_MODULE, "<frozen ", importlib.__file__, contextlib.__file__)
    games = tuple(f"{root}games{os.sep}" for root in roots)
    if not libraries:
        numpy = os.path.dirname(sys.modules["numpy"].__file__ or "")
        engine += (f"{numpy}{os.sep}", "<string>")

    def test(file: str) -> bool:
        standard = not libraries and file.startswith(_STANDARD_LIBRARY) and "site-packages" not in file
        return file.startswith(games) or not (standard or file.startswith(engine))

    return test


@contextlib.contextmanager
def parsing(error: type[TruetickError], what: str) -> Iterator[None]:
    """Turn `Malformed` into an error that names the data. All else is our own bug, and goes on up."""
    try:
        yield
    except Malformed as cause:
        raise malformed(error, what, cause) from cause


def malformed(error: type[TruetickError], what: str, cause: Malformed) -> TruetickError:
    """The error that `parsing` raises, for a loop that is too quick to afford a `with`."""
    return error(f"{what} is malformed: {printable(str(cause))}")
