"""A player's side of lockstep: one step at a time, each of which runs once, across any drop."""

from collections.abc import Callable

from truetick.codec.exact import ExactDecoder
from truetick.errors import Malformed
from truetick.prediction.exact_frames import ExactFrames
from truetick.prediction.frame import Frame
from truetick.protocol.client.fitting import brought_up_to_date
from truetick.protocol.client.session import Session
from truetick.protocol.from_client import StepMessage
from truetick.protocol.from_server import OutcomeMessage
from truetick.rules.inputs import Input
from truetick.simulation.outlook import EVENTS_KEPT_MAX, Shown
from truetick.world.message import Command


class Stepping:
    """Sends steps and decodes their outcomes. The client's machine has one from its first welcome on.

    A program may give up waiting for an outcome, and step again. That step then waits for the outcome of the
    one before, whose news goes into its own.
    """

    _decoder: ExactDecoder
    _frames: ExactFrames

    def __init__(self, transmit: Callable[[bytes], None]) -> None:
        self.seen_tick = 0  # Of the last outcome.
        self._transmit = transmit
        self._session: Session | None = None
        self._unanswered: Input | None = None  # It is sent again with each welcome.
        self._next: Input | None = None
        self._shown: Shown | None = None  # Not yet taken.
        self._missed_ticks = 0  # Since the last frame.
        self._goes_on = False  # Whether the next outcome has the player and the rules of the last.

    def on_welcome(self, session: Session) -> None:
        welcome = session.welcome
        self._session = session
        self._decoder = ExactDecoder(session.schema, welcome.settings)
        self._goes_on &= welcome.returning and not welcome.reloads
        if self._unanswered is not None:
            self._send(self._unanswered)

    def step(self, controls: Input, *, connected: bool) -> None:
        if self._unanswered is not None:
            self._next = controls
            return
        self._unanswered = controls
        if connected:
            self._send(controls)

    def _send(self, controls: Input) -> None:
        assert self._session is not None
        kind = self._session.schema.input  # After a reload, it may be another than that of `controls`.
        current = brought_up_to_date(controls, kind) or kind()
        self._transmit(StepMessage(self.seen_tick, current._codes()).encode())

    def on_outcome(self, message: OutcomeMessage) -> None:
        """Raises Malformed."""
        if self._unanswered is None:
            raise Malformed("an outcome has come for no step")
        shown = self._decoder.decode(message.shown)
        if not self._goes_on:
            self._start_afresh()
        if self.seen_tick:
            self._missed_ticks += shown.tick - self.seen_tick - 1
        self.seen_tick = shown.tick
        self._shown = shown if self._shown is None else _with_news_of(self._shown, shown)
        self._unanswered = self._next
        self._next = None
        if self._unanswered is not None:
            self._send(self._unanswered)

    def _start_afresh(self) -> None:
        session = self._session
        assert session is not None
        welcome = session.welcome
        assert welcome.player is not None
        self._goes_on = True
        self._shown = None
        self._frames = ExactFrames(
            session.rules,
            session.schema,
            welcome.settings,
            tick_rate=welcome.tick_rate,
            player=welcome.player,
            hides=welcome.hides,
            code=welcome.code,
        )

    @property
    def has_outcome(self) -> bool:
        """Whether the latest step has been answered, and that is still to be taken."""
        return self._shown is not None and self._unanswered is None

    def take_frame(self, send: Callable[[Command], None]) -> tuple[Frame, int]:
        shown = self._shown
        assert shown is not None
        self._shown = None
        missed_ticks = self._missed_ticks
        self._missed_ticks = 0
        return self._frames.frame(shown, send), missed_ticks


def _with_news_of(earlier: Shown, later: Shown) -> Shown:
    events = earlier.events + later.events
    return later._replace(
        events=events[-EVENTS_KEPT_MAX:],
        events_lost=earlier.events_lost or later.events_lost or len(events) > EVENTS_KEPT_MAX,
        born=(earlier.born + later.born)[-EVENTS_KEPT_MAX:],
        died=(earlier.died + later.died)[-EVENTS_KEPT_MAX:],
    )
