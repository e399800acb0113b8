"""The client as a library, for a program with a loop of its own. The network runs on another thread."""

import atexit
import os
import threading
from collections.abc import Mapping
from typing import Self

from truetick.errors import TruetickError
from truetick.loading.rules import load_rules
from truetick.prediction.frame import Frame
from truetick.protocol.client.endings import Disconnected
from truetick.protocol.client.machine import RECONNECT_SECONDS
from truetick.protocol.client.status import JoinedGame, Vitals
from truetick.rules.game import Game
from truetick.rules.inputs import Input
from truetick.timing.clocks import named_clock
from truetick.world.message import Command
from truetick_client.transport.address import Target
from truetick_client.transport.held_signals import HeldSignals
from truetick_client.transport.link import Link
from truetick_client.transport.network_thread import WAIT_SECONDS_MAX, NetworkThread
from truetick_client.transport.profiles import profile_for

__all__ = ["Client", "Disconnected", "connect"]


class Connected:
    """What `Client` and `AsyncClient` have in common: a link that the server has welcomed."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._error: BaseException | None = None  # Why the connection ended.

    @property
    def _game(self) -> JoinedGame:
        assert self._link.game is not None
        return self._link.game

    @property
    def room(self) -> str:
        """The name of the room that we are in."""
        return self._game.welcome.room

    @property
    def code(self) -> str | None:
        """The code with which others can join this room, or None if it is not private."""
        return self._game.welcome.code

    @property
    def player(self) -> int | None:
        """Our player's id, or None for a spectator. It changes if we reconnect too late for the old seat."""
        return self._game.welcome.player

    @property
    def vitals(self) -> Vitals:
        """What the overlay shows: `ping`, `corrections`, `starved_frames` and so on."""
        vitals, _, _ = self._link.vitals()
        return vitals

    def _update(self, controls: Input | None, now_ns: int | None) -> Frame | None:
        if self._error is not None:
            # What came just before the end, such as the winning move, still gets a frame.
            if not self._link.machine.show_last_snapshot():
                raise self._error
            controls = None
        return self._link.update(controls, now_ns)

    def _begin_step(self, controls: Input | None) -> None:
        if self._error is not None:
            raise self._error
        self._link.step(controls)

    def _step_frame(self) -> Frame | None:
        """None until the step is answered. An answer that came just before the end still gets its frame."""
        error = self._error
        frame = self._link.step_frame()
        if frame is None and error is not None:
            raise error
        return frame

    def send(self, command: Command) -> None:
        """Send one of the game's commands. A refusal comes back in `frame.refusals`."""
        if self._error is not None:
            raise self._error
        self._link.send(command)

    def bookmark(self) -> int | None:
        """Mark the tick that was last drawn in the server's recording. Return it, or None before a frame.

        The last 20 s of frames follow it there, as they do after F9.
        """
        return self._link.bookmark()


class Client(Connected):
    """A connection to a game, for a program with a loop of its own. Make one with `connect`.

    A thread keeps it connected, and reconnects it, however long the program takes between two frames.
    """

    def __init__(self, link: Link, *, waits: bool = True) -> None:
        """Unless it `waits` for the server's answer, the caller does, and calls `_raise_unless_joined`."""
        super().__init__(link)
        self._answered = threading.Event()  # Set by the welcome, or by the end of the connection.
        link.on_welcome = self._answered.set
        self._in_step = threading.Lock()
        self._has_stepped = False
        self._network = NetworkThread(link.run(), self._on_end)
        link.on_outcome = self._network.wake
        if not waits:
            return
        try:
            while not self._answered.wait(WAIT_SECONDS_MAX):
                pass
            self._raise_unless_joined()
        except BaseException:
            self.close()
            raise

    def _raise_unless_joined(self) -> None:
        if self._link.game is None:
            raise self._error or Disconnected("the client is closed")

    def _on_end(self, error: Exception) -> None:
        self._error = error
        self._answered.set()

    def update(self, controls: Input | None = None) -> Frame | None:
        """Send this frame's controls, and get the world to draw. Call it once for each frame.

        It never blocks, returns None until the first snapshot, and raises Disconnected when it is over.
        """
        return self._update(controls, None)

    def step(self, controls: Input | None = None) -> Frame:
        """On a server in lockstep: send the controls for the next tick, and wait until it has run.

        The frame shows just what this player may see of that tick. It raises Disconnected when it is over.
        """
        with HeldSignals(self._network.interrupt) as signals:
            if not self._in_step.acquire(blocking=False):
                raise TruetickError("another thread is waiting in this client's step")
            try:
                return self._step(controls, signals)
            finally:
                self._in_step.release()

    def _step(self, controls: Input | None, signals: HeldSignals) -> Frame:
        self._begin_step(controls)
        if not self._has_stepped:
            self._has_stepped = True
            atexit.register(self.close)  # With no goodbye, the other agents would wait for this one.
        frame = None
        while frame is None:
            self._network.wait(self._link.send_step)
            signals.deliver()
            frame = self._step_frame()
        return frame

    def close(self) -> None:
        """Leave the game, and give up the seat."""
        atexit.unregister(self.close)
        self._begin_closing()
        self._network.join()

    def _begin_closing(self) -> None:
        self._network.cancel()

    def _has_closed(self) -> bool:
        return self._network.has_ended

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(
    url: str = "localhost",
    *,
    game: type[Game] | str | os.PathLike[str] | None = None,
    name: str = "",
    profile: str | None = None,
    spectate: bool = False,
    room: str | None = None,
    any_room: bool = False,
    private: bool = False,
    code: str | None = None,
    settings: Mapping[str, object] | None = None,
    password: str | None = None,
    reconnect: float = RECONNECT_SECONDS,
) -> Client:
    """Join a game, and return once the server has let us in. Raises Disconnected if it does not.

    `game` is the Game class, or its file or module. A built-in game needs none. After a dropped connection
    it redials for `reconnect` seconds. `profile` chooses the player's account, and is `name` by default.

    It joins `main`, unless given one of these: the name of a `room`; `any_room`, for the fullest that has a
    seat; `private`, for a new room that has a code; or such a `code`. With `any_room` or `private`, the room
    will have the given `settings`.
    """
    rules = None if game is None else load_rules(game)
    target = Target.of(
        url,
        spectate=spectate,
        room=room,
        any_room=any_room,
        private=private,
        code=code,
        settings=settings,
        password=password,
        reconnect=reconnect,
    )
    account = profile_for(name, profile, spectate=spectate)
    return Client(Link(target, rules, name, named_clock(), profile=account, steps=True))
