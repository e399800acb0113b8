"""`truetick_client.host`: a server on the player's own machine, for as long as a `with` block lasts."""

import hashlib
import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from truetick import __version__
from truetick.errors import TruetickError
from truetick.loading.rules import Rules, load_rules
from truetick.rules.game import Game
from truetick.rules.setup import Setup, check_range
from truetick.text import brief
from truetick_client.desktop.waiting import Cancelled, wait_for, wait_or_cancel
from truetick_client.hosting.job import Job
from truetick_client.hosting.naming import name_for_a_server
from truetick_client.hosting.server_process import ServerProcess
from truetick_client.transport.address import DEFAULT_PORT
from truetick_client.transport.folders import game_folder

log = logging.getLogger("truetick")

_NO_SERVER_URL = "ws://127.0.0.1:0"  # Of a host that the player has cancelled. Nothing can have that port.
_IS_HOSTED_VARIABLE = "TRUETICK_IS_HOSTED"


@dataclass(frozen=True, eq=False)
class Host:
    """A server that this program is running. Make one with `host`.

    Attributes:
        url: Where this machine joins it.
        addresses: What a friend types to join it, with the most useful first.
        folder: Where its recordings, saves and log are.
    """

    url: str
    addresses: list[str]
    folder: Path
    _process: ServerProcess = field(repr=False)
    _cancelled: Cancelled | None = field(default=None, repr=False)

    @property
    def _addresses_for_friends(self) -> list[str]:
        return [address for address in self.addresses if not address.startswith(("127.", "[::1]"))]


_hosts: list[Host] = []


def host_at(url: str) -> Host | None:
    """Return this program's own server, if that URL leads to it."""
    place = urlsplit(url).netloc
    return next((each for each in reversed(_hosts) if urlsplit(each.url).netloc == place), None)


def host(
    game: type[Game] | str | os.PathLike[str],
    port: int = DEFAULT_PORT,
    listen: str = "127.0.0.1",
    *,
    settings: Mapping[str, object] | None = None,
    password: str | None = None,
    folder: str | os.PathLike[str] | None = None,
) -> AbstractContextManager[Host]:
    """Run a server in another process, for `with`. Raises TruetickError if it cannot start.

    `game` is the Game class, or its file or module, or a built-in name. Port 0 takes any that is free. Only
    this machine can join, unless `listen` is "0.0.0.0". Recordings, saves and the log go to `folder`, which
    by default is the game's own among the user's data.

    The server never outlives this program. Leaving the block ends its rooms. If the program is killed, they
    come back when it next hosts the same rules with the same settings.
    """
    if _IS_HOSTED_VARIABLE in os.environ:
        raise TruetickError("the rules call `host` as they are loaded. Move that to a file of its own")
    rules = load_rules(game)
    check_range("the port", port, 0, 65535)
    if not isinstance(listen, str) or not listen.strip() or not listen.isprintable():
        raise TruetickError(f"listen takes an address, such as '0.0.0.0', not {brief(listen)}")
    values = Setup.of(rules.game, seed=0, settings=settings).settings
    options = [f"--host={listen.strip()}", f"--port={port}"]
    options += [f"--set={name}={values[name]}" for name in settings or {}]
    place = game_folder(rules.identity.name) if folder is None else Path(os.path.expanduser(folder))
    place = place.absolute()
    job = Job(os.getpid(), name_for_a_server(rules), options, str(place), _version(rules, values))
    return _hosting(job, _variables(password), place)


def _version(rules: Rules, settings: Mapping[str, object]) -> str:
    described = (__version__, rules.identity.name, rules.identity.source, sorted(settings.items()))
    return hashlib.sha256(ascii(described).encode()).hexdigest()


def _variables(password: str | None) -> dict[str, str]:
    variables = {
        _IS_HOSTED_VARIABLE: "1",
        "PYTHONIOENCODING": "utf-8",
        # The server finds the modules that this program does, and not others in the working folder.
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "PYTHONSAFEPATH": "1",
        # Rules that share a file with a menu may start pygame as they load.
        "SDL_VIDEODRIVER": "dummy",
        "SDL_AUDIODRIVER": "dummy",
    }
    if password is not None:
        if not isinstance(password, str) or not password or "\0" in password:
            raise TruetickError("a password is text that is not empty. For no password, give None")
        variables["TRUETICK_PASSWORD"] = password
    return variables


@contextmanager
def _hosting(job: Job, variables: Mapping[str, str], folder: Path) -> Iterator[Host]:
    with running(job, variables) as process:
        server = _once_started(process, folder)
        _hosts.append(server)
        try:
            yield server
        finally:
            _hosts.remove(server)
    if process.status and not server._cancelled:
        log.error("the server failed: %s. Its log is %s", process.cause, process.log or f"in {folder}")


@contextmanager
def running(job: Job, variables: Mapping[str, str]) -> Iterator[ServerProcess]:
    """Start a server. After the block, it has ended."""
    process = ServerProcess(job, variables)
    try:
        yield process
    finally:
        process.ask_to_stop()
        wait_for(process.has_ended, "Stopping the server")


def _once_started(process: ServerProcess, folder: Path) -> Host:
    # psutil is loaded here, while the server starts, since a program that only joins has no use for it.
    from truetick_client.hosting.addresses import addresses_of, own_url

    cancelled = wait_or_cancel(process.has_answered, "Starting the server")
    if cancelled:
        # An exception would end a menu that did not expect one. `play` gives the news instead.
        process.ask_to_stop()
        return Host(_NO_SERVER_URL, [], folder, process, cancelled)
    if process.url is None:
        raise process.failure_to_start()
    bound = urlsplit(process.url)
    assert bound.hostname is not None
    assert bound.port is not None
    return Host(
        own_url(bound.hostname, bound.port), addresses_of(bound.hostname, bound.port), folder, process
    )
