"""Runs a server as a program: the event loop, signals, and what it says on starting and stopping."""

import asyncio
import contextlib
import logging
import math
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from queue import SimpleQueue
from types import FrameType

from truetick import text
from truetick.cli.printing import print_json
from truetick.errors import GameCrash, Stuck, TruetickError
from truetick.loading.rules import import_file
from truetick.simulation.hooks import run_hook
from truetick.simulation.sight import Sight
from truetick_server.hosting.room import MAIN
from truetick_server.http.address_limits import visitor
from truetick_server.observing.logs import relayed_logs
from truetick_server.server import Server
from truetick_server.tuning import tune_process

log = logging.getLogger("truetick")

STUCK_SECONDS_MAX = 3
SIGNAL_ECHO_SECONDS = 0.5  # Signals within this count as one. `timeout`, for one, sends two.
_CALLERS = (run_hook.__code__, Sight.of.__code__, import_file.__code__)  # Of the game's code.


def run_server(server: Server, *, log_format: str, as_json: bool, stop_with_stdin: bool) -> None:
    tune_process(files=server.limits.connections_max + server.limits.rooms_max + 64)
    with relayed_logs(log_format), asyncio.Runner(loop_factory=new_event_loop) as runner:
        try:
            runner.run(_serve(server, as_json, stop_with_stdin))
        except (GameCrash, TruetickError) as error:
            if log_format == "text":
                raise
            log.error(
                "%s", error, extra={"traceback": error.report()} if isinstance(error, GameCrash) else {}
            )
            sys.exit(1 if isinstance(error, GameCrash) else 2)


def new_event_loop() -> asyncio.AbstractEventLoop:
    try:
        import uvloop
    except ImportError:  # There is none for Windows.
        return asyncio.new_event_loop()
    return uvloop.new_event_loop()


async def _serve(server: Server, as_json: bool, stop_with_stdin: bool) -> None:
    loop, asked = asyncio.get_running_loop(), asyncio.Event()

    # One signal's handler can break into another's, so nothing here may take a lock.
    requests, asked_at = SimpleQueue[None](), math.inf

    def ask_to_stop() -> None:
        nonlocal asked_at
        asked_at = min(asked_at, time.monotonic())
        requests.put(None)
        with contextlib.suppress(RuntimeError):  # The loop has closed already.
            loop.call_soon_threadsafe(asked.set)

    def on_signal(_: int, frame: FrameType | None) -> None:
        """The first stops between ticks. Another, which we send ourselves in time, breaks into the game."""
        insists = time.monotonic() - asked_at > SIGNAL_ECHO_SECONDS
        if insists and any(caller.f_code in _CALLERS for caller, _ in traceback.walk_stack(frame)):
            raise Stuck("the server was told to stop, and this hook did not return")
        ask_to_stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    threading.Thread(target=_interrupt_when_stuck, args=(requests, server), daemon=True).start()
    if stop_with_stdin:
        threading.Thread(target=_await_end_of_stdin, args=(ask_to_stop,), daemon=True).start()
    async with server:
        _announce(server, as_json)
        server.run_beside(_stop_when(asked, server))
        await server.stopped
    log.info("stopped after %s", text.count(server.metrics.all_ticks.ticks, "tick"))


async def _stop_when(asked: asyncio.Event, server: Server) -> None:
    await asked.wait()
    await server.drain()


def _announce(server: Server, as_json: bool) -> None:
    main, options, recipe = server.rooms.get(MAIN), server.options, server.rooms.recipe
    game, setup = recipe.rules.identity.name, main.setup if main else recipe.setup()
    recording = (main.tape and main.tape.path) if main else options.record
    log.info(
        "serving %s at %s, %d ticks and %d snapshots a second",
        game,
        server.url,
        setup.tick_rate,
        setup.snapshot_rate,
    )
    log.info("%s", f"recording to {recording}" if recording else "not recording")
    if main and (simulation := main.authority.simulation).state.players and not main.authority.roster.away:
        names = ", ".join(entry.name for entry in list(simulation.state.players.values())[:8])
        log.info("going on from tick %d; whoever joins takes over one of: %s", simulation.tick, names)
    if (
        server.access.is_guarded
        and not (options.tls or server.access.behind_proxy)
        and visitor(options.host.replace("localhost", "::1"))
    ):
        log.warning("passwords cross the network in the clear: use --tls-cert, or a proxy that has TLS")
    if as_json:
        print_json({"url": server.url, "recording": recording and str(recording)})


def _interrupt_when_stuck(requests: SimpleQueue[None], server: Server) -> None:
    """A node that is handing its rooms on takes a while too, but ticks meanwhile."""
    requests.get()
    ticks = None
    while ticks != (ticks := server.metrics.all_ticks.ticks):
        time.sleep(STUCK_SECONDS_MAX)
    signal.raise_signal(signal.SIGINT)


def _await_end_of_stdin(then: Callable[[], None]) -> None:
    while os.read(0, 4096):
        pass
    then()
