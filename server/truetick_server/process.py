"""Runs a server as a program: its event loop, and what it says on starting and stopping."""

import asyncio
import logging
import sys
from dataclasses import replace

from truetick import text
from truetick.cli.printing import print_json
from truetick.compiled import IN_USE
from truetick.errors import GameCrash, TruetickError
from truetick.open_files import allow_open_files
from truetick.protocol import parent
from truetick.protocol.server.limits import Limits
from truetick_server.hosting.room import HostedRoom
from truetick_server.networks import networks_of
from truetick_server.observing.logs import relayed_logs
from truetick_server.options import Options
from truetick_server.recipe import MAIN
from truetick_server.server import Server
from truetick_server.service.leaving import exit_without_waiting
from truetick_server.signals import StopSignals
from truetick_server.tuning import tune_process

log = logging.getLogger("truetick")

# On top of one for each connection and each room: for probes, for refusals, and for the process's own use.
_SPARE_FILES = 96
_NAMES_LOGGED_MAX = 8


def run_server(server: Server, *, as_json: bool, stop_with_stdin: bool) -> None:
    """Returns when the server has stopped. With a JSON log, even a fatal error is a line of that log."""
    status = 1
    try:
        _run_and_log_errors(server, as_json, stop_with_stdin)
        status = 0
    except TruetickError:
        status = 2
        raise
    finally:
        if server.has_service():
            exit_without_waiting(status)


def _run_and_log_errors(server: Server, as_json: bool, stop_with_stdin: bool) -> None:
    log_format = server.options.log_format
    tune_process()
    with relayed_logs(log_format), asyncio.Runner(loop_factory=new_event_loop) as runner:
        try:
            server.options = replace(server.options, limits=_fit_open_files(server.options.limits))
            runner.run(_serve(server, as_json, stop_with_stdin))
        except GameCrash as crash:
            if log_format == "text":
                raise
            log.error("%s", crash, extra={"traceback": crash.report()})
            sys.exit(1)
        except TruetickError as error:
            if log_format == "text":
                raise
            log.error("%s", error)
            sys.exit(2)


def _fit_open_files(limits: Limits) -> Limits:
    """Lower the limits if the system allows too few files, so that sockets leave some for recording."""
    wanted = limits.connections_max + limits.rooms_max + _SPARE_FILES
    allowed = allow_open_files(wanted)
    if allowed == wanted:
        return limits
    usable = max(2, allowed - _SPARE_FILES)
    rooms_max = min(limits.rooms_max, max(1, usable // 4, usable - limits.connections_max))
    connections_max = min(limits.connections_max, usable - rooms_max)
    message = (
        "the system allows %d open files, so this server takes only %s and %s. `ulimit -n %d` lifts that"
    )
    log.warning(
        message, allowed, text.count(connections_max, "connection"), text.count(rooms_max, "room"), wanted
    )
    return limits.changed(connections_max=connections_max, rooms_max=rooms_max)


def new_event_loop() -> asyncio.AbstractEventLoop:
    try:
        import uvloop
    except ImportError:  # There is none for Windows.
        return asyncio.new_event_loop()
    return uvloop.new_event_loop()


async def _serve(server: Server, as_json: bool, stop_with_stdin: bool) -> None:
    ticks = server.metrics.all_ticks
    signals = StopSignals(lambda: ticks.ticks, stop_with_stdin=stop_with_stdin)
    server.asked_to_stop = signals.asked
    async with server:
        _announce(server, as_json)
        server.run_beside(_drain_when_asked(signals, server))
        await server.stopped
    log.info("stopped after %s", text.count(ticks.ticks, "tick"))


async def _drain_when_asked(signals: StopSignals, server: Server) -> None:
    await signals.asked.wait()
    if signals.last_input in (parent.END, parent.RESTART):
        server.rooms.expects_restart = signals.last_input == parent.RESTART
    await server.drain()


def _announce(server: Server, as_json: bool) -> None:
    recipe = server.rooms.recipe
    main = server.rooms.get(MAIN)  # There is none in a cluster, or with --no-main.
    setup = main.simulation.setup if main else recipe.setup()
    recording = server.options.record
    if main and main.recording:
        recording = main.recording.path
    pace = f"{setup.tick_rate} ticks and {setup.snapshot_rate} snapshots a second"
    if server.options.lockstep:
        pace = f"in lockstep from when it has {text.count(server.options.lockstep, 'agent')}"
    log.info("serving %s at %s, %s", recipe.rules.identity.name, server.url, pace)
    log.info("ticks run in %s", IN_USE)
    if recording:
        log.info("recording to %s", recording)
    else:
        log.info("not recording")
    if main:
        _announce_vacant_seats(main, has_logins=server.options.access.check is not None)
    if _exposes_passwords(server.options):
        log.warning("passwords cross the network in the clear: use --tls-cert, or a proxy that has TLS")
    if as_json:
        print_json({"url": server.url, "recording": str(recording) if recording else None})


def _announce_vacant_seats(main: HostedRoom, *, has_logins: bool) -> None:
    """With `--from`, the world has players whose seats are held for nobody."""
    status = main.machine.status()
    if status.players and not status.away_players:
        players = list(main.simulation.world.players.values())[:_NAMES_LOGGED_MAX]
        names = ", ".join(player.name for player in players)
        if has_logins:
            log.info("going on from tick %d; each of these is kept for its own login: %s", status.tick, names)
        else:
            log.info("going on from tick %d; whoever joins takes over one of: %s", status.tick, names)


def _exposes_passwords(options: Options) -> bool:
    is_local = not networks_of(options.host.replace("localhost", "::1"))
    return options.access.is_guarded and not (options.tls or options.access.behind_proxy or is_local)
