"""What a program and its keeper agree on."""

import subprocess
from typing import NamedTuple

STOP_SECONDS_MAX = 10  # For a server to save and end by itself. Over: it is killed.
NO_CONSOLE: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # Only Windows would open one.


class Job(NamedTuple):
    """The server that a keeper is to run. Secrets go in the environment, and never in `options`."""

    program: int  # The id of the process that the server must not outlive.
    game: str
    options: list[str]  # For `truetick serve`.
    # Where its files go. With None that is as `options` say, and its log goes to the program's terminal.
    folder: str | None = None
    version: str = ""  # A digest of the rules and the settings.
