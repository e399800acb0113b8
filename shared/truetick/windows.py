"""Makes up for what Windows does differently with files and sockets. All of it is safe to call anywhere."""

import logging
import os
import re
import sys
from collections.abc import Callable
from time import sleep

_FOLDER_CHARACTERS_MAX = 247  # Unless long paths are turned on. A file may have 12 more.
IN_USE_SECONDS_MAX = 1.0  # To wait for another program to close a file. Over: PermissionError.
_IN_USE_WAIT_SECONDS = 0.02

# Access is denied, and the file is being used. Windows gives the first for renaming onto an open file.
_IN_USE = (5, 32)
# "The specified network name is no longer available", "the network connection was aborted", and "the socket
# is not connected". asyncio gets the last when it asks for the address of a client that has already reset.
_HUNG_UP = (64, 1236, 10057)
# Two places where asyncio on Windows logs a traceback for a peer that hangs up, though nothing is wrong.
_NOISY_PLACES = ("accept_coro", "_call_connection_lost")
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)


def reason_of(error: OSError) -> str:
    """Return the cause of an error in the system's own words, without numbers or a file's name."""
    if sys.platform == "win32":
        # Windows says of a path that is too long that it does not exist.
        if isinstance(error, FileNotFoundError) and isinstance(error.filename, str):
            length = len(os.path.abspath(error.filename))
            if length > _FOLDER_CHARACTERS_MAX:
                return f"a path of {length} characters is too long for Windows, or does not exist"
        # Its `errno` is only the nearest that C has, and for most errors that is "Invalid argument".
        if error.winerror and error.strerror:
            return error.strerror.rstrip(".")
    elif (error.errno or 0) > 0 and type(error).__module__ == "builtins":
        return os.strerror(error.errno or 0)  # asyncio puts words of its own in `strerror`.
    return error.strerror or str(error) or type(error).__name__


def is_hang_up(error: BaseException | None) -> bool:
    """Return whether the error says only that the other end of a socket has gone."""
    return isinstance(error, ConnectionError) or getattr(error, "winerror", None) in _HUNG_UP


def keep_hang_ups_out_of_the_log() -> None:
    """Otherwise anybody who can reach a server on Windows can fill its log with asyncio's tracebacks."""
    if sys.platform == "win32":
        logging.getLogger("asyncio").addFilter(_is_worth_logging)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    if not record.exc_info or not is_hang_up(record.exc_info[1]):
        return True
    return not any(place in record.getMessage() for place in _NOISY_PLACES)


def when_not_in_use(change: Callable[..., object], *paths: os.PathLike[str]) -> None:
    """Call a function such as `os.replace` or `os.remove`, and try again while a file is open elsewhere.

    Windows refuses to replace or delete a file that anybody has open, and a virus scanner opens each new one.
    """
    for _ in range(round(IN_USE_SECONDS_MAX / _IN_USE_WAIT_SECONDS)):
        try:
            change(*paths)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
        sleep(_IN_USE_WAIT_SECONDS)
    change(*paths)


def is_device_name(name: str) -> bool:
    """Return whether this system takes a file of that name, such as `aux.csv`, for a device."""
    return os.name == "nt" and _DEVICE.fullmatch(name) is not None
