"""One connection, as a room sees it: its states, what it may send in each, and how they change.

    a player:      NEW ──hello──▶ JOINING ──seated──▶ PLAYING
    a spectator:   SILENT_SPECTATOR ──hello──▶ SPECTATING
    in lockstep:   JOINING or PLAYING ──welcomed──▶ STEPPING, which may be before the tick that seats it

After a reload, each connection starts again from RELOADING or RELOADING_SPECTATOR.
Any state may end in CLOSED.
"""

import enum
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from truetick.codec.interest import InterestSet
from truetick.protocol.messages import BOOKMARK, COMMAND, FRAMES, HELLO, INPUT, SEEN, STEP
from truetick.protocol.server.admission import Admission
from truetick.protocol.server.flow import Flow
from truetick.protocol.server.seat import Seat
from truetick.simulation.input_queue import InputQueue


class PeerState(enum.Enum):
    """Where a connection stands in the conversation."""

    NEW = enum.auto()  # Wants to play, and has yet to say hello.
    JOINING = enum.auto()  # Has said hello, and waits for a tick to give it a seat.
    PLAYING = enum.auto()
    STEPPING = enum.auto()  # Plays in lockstep, and gets outcomes in place of snapshots.
    SILENT_SPECTATOR = enum.auto()  # Gets snapshots. A spectator need never say hello.
    SPECTATING = enum.auto()
    RELOADING = enum.auto()  # Was told of new rules, and has yet to say hello to them.
    RELOADING_SPECTATOR = enum.auto()  # Likewise, but gets snapshots meanwhile.
    CLOSED = enum.auto()


class Change(enum.Enum):
    """What moves a connection from one state to another."""

    HELLO = enum.auto()
    SEATED = enum.auto()
    STEPS = enum.auto()


class StateRules(NamedTuple):
    """One row of the table of states."""

    called: str  # In the reason that a peer is given for being closed.
    may_send: frozenset[int]
    changes: dict[Change, PeerState]
    # Any other message closes the connection, unless it may have been sent before the peer knew its state.
    ignores_others: bool = False


_S = PeerState
_OF_A_WATCHER = frozenset({SEEN, BOOKMARK})
_ONLY_HELLO = frozenset({HELLO})

STATES = {
    _S.NEW: StateRules("a newcomer", _ONLY_HELLO, {Change.HELLO: _S.JOINING}),
    _S.JOINING: StateRules("a newcomer", frozenset(), {Change.SEATED: _S.PLAYING, Change.STEPS: _S.STEPPING}),
    _S.PLAYING: StateRules("a player", _OF_A_WATCHER | {INPUT, COMMAND, FRAMES}, {Change.STEPS: _S.STEPPING}),
    _S.STEPPING: StateRules("an agent", frozenset({STEP, COMMAND, BOOKMARK}), {Change.SEATED: _S.STEPPING}),
    _S.SILENT_SPECTATOR: StateRules("a spectator", _OF_A_WATCHER | {HELLO}, {Change.HELLO: _S.SPECTATING}),
    _S.SPECTATING: StateRules("a spectator", _OF_A_WATCHER, {}),
    _S.RELOADING: StateRules("a newcomer", _ONLY_HELLO, {Change.HELLO: _S.JOINING}, ignores_others=True),
    _S.RELOADING_SPECTATOR: StateRules(
        "a spectator", _ONLY_HELLO, {Change.HELLO: _S.SPECTATING}, ignores_others=True
    ),
    _S.CLOSED: StateRules("nobody", frozenset(), {}, ignores_others=True),
}


class Spectators(enum.IntEnum):
    """Stands where a player's id would, as the listener of a snapshot or an event. No player has these."""

    ORDINARY = -1
    ADMINS = -2


class Upload(NamedTuple):
    """The frames that a client is sending, as far as they have come."""

    size_bytes: int
    data: bytearray


@dataclass(eq=False, slots=True)
class Peer:
    """All that a room knows of one connection. The shell never sees it, and speaks of the `handle`."""

    handle: Hashable
    admission: Admission
    state: PeerState
    rules: StateRules = field(init=False)  # The row of its state, kept at hand for each message.
    listener: int = field(init=False)  # Whose sight and events it gets: a player, or one of `Spectators`.
    reload_epoch: int | None = None  # While it is reloading: the epoch that its hello must name.
    name: str = ""
    player: int | None = None
    seat: Seat | None = None
    inputs: InputQueue | None = None  # The seat's, kept at hand for each input and each snapshot.

    # The way to the client.
    congested: bool = False  # The shell's send buffer is over its limit.
    queued: int = 0  # How many of its messages are in the outbox.

    # Snapshots.
    sent_tick: int = 0  # Of the newest that it was sent.
    seen_tick: int | None = None  # Of the newest that it reports having. A spectator need never report.
    synced_tick: int | None = None  # Of the last sync or leap that it was sent.
    in_step: bool = False  # Whether it was sent the last snapshot, and so can take a delta.
    takes_leaps: bool = False  # As its hello said.
    flow: Flow | None = None  # Only while it is not keeping up.
    caught_up_tick: int | None = None  # When it last did, after falling behind.
    interest: InterestSet | None = None  # The entities that it was last sent, where the game hides some.
    private_rows: bytes | None = None  # As last sent.

    # Of the inputs since the last snapshot, the one that came closest to being late. Its tick is 0 for none.
    input_tick: int = 0
    early_ns: int = 0

    earned_messages: int = 0  # In lockstep: those that its steps allow it, on top of the limit on rate.
    bookmarked_ns: int | None = None
    sends_frames: bool = False  # As its hello said.
    upload: Upload | None = None

    def __post_init__(self) -> None:
        self.rules = STATES[self.state]
        self.listener = Spectators.ORDINARY
        if self.admission.spectator and self.admission.admin:
            self.listener = Spectators.ADMINS

    def name_as(self, player: int) -> str:
        """What it is called if it joins with that id."""
        return self.admission.login or self.name or f"player {player}"

    def change(self, change: Change) -> None:
        """A change that the table lacks is a bug in the engine, and raises KeyError."""
        self.state = self.rules.changes[change]
        self.rules = STATES[self.state]

    def close(self) -> None:
        self.state = PeerState.CLOSED
        self.rules = STATES[self.state]
