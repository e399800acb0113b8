"""Draws a client's frames again, from the journal that came with a bookmark.

It makes the same calls on a `FrameMaker` as the client did. A journal is a stranger's data: each value is
checked before it is used, and so is the work that it asks for.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from truetick import shapes
from truetick.errors import GameCrash, Malformed, RecordingError, TruetickError, parsing
from truetick.loading.rules import Rules
from truetick.packing import decompress, unpack
from truetick.prediction.control_run import ControlRun
from truetick.prediction.frame import Frame, Refused
from truetick.protocol.client import journal
from truetick.protocol.client.frame_maker import Base, FrameMaker, Timing
from truetick.protocol.from_server import SnapshotMessage, WelcomeMessage, decode_message
from truetick.protocol.messages import SPEED_MAX, WrongVersion
from truetick.recording.reader import Reader, UploadPlace
from truetick.recording.rerun import schema_change
from truetick.rules.inputs import Codes
from truetick.shapes import COUNT_MAX
from truetick.text import printable
from truetick.world.rewind import DELAY_STEPS_PER_TICK

JOURNAL_BYTES_MAX = 2**24  # Once decompressed.
SNAPSHOTS_BYTES_MAX = 2**31  # Of all a journal's snapshots together, once decoded.
_SECONDS_MAX = 1e9
_CHECKSUM_TOLERANCE = 1e-6

StepWatcher = Callable[[ControlRun, Codes], None]


class CannotRedraw(TruetickError):
    """The rules at hand do not predict what the client did, so its frames cannot be had from them."""


class DrawnFrame(NamedTuple):
    """One frame as a client drew it, and how its connection stood."""

    frame: Frame
    tick: float  # Of the server's time: the tick that the player's input was for. It never goes back.
    behind_seconds: float  # From that tick to the moment at which all that is not predicted was drawn.
    starved_seconds: float  # For how long it had had no snapshot to blend toward.
    ping: float | None
    corrections: int  # Since the span began.


class LateInput(NamedTuple):
    tick: int  # That it was meant for.
    seconds: float


@dataclass
class Span:
    """All that one bookmark's journal tells."""

    place: UploadPlace
    frames: list[DrawnFrame] = field(default_factory=list)
    late_inputs: list[LateInput] = field(default_factory=list)
    delays: dict[int, float] = field(
        default_factory=dict
    )  # By an input's tick: how many ticks behind it looked.


def drawn_frames(reader: Reader, rules: Rules | None, player: int) -> Iterator[Frame]:
    """The frames of all that player's uploads. Two bookmarks that are close together share some."""
    next_numbers: dict[int, int] = {}  # By the name of a journal.
    for place in reader.uploads:
        if place.player == player:
            redrawing = Redrawing(reader, place, rules)
            for number, drawn in redrawing.frames():
                if number >= next_numbers.get(redrawing.name, 0):
                    next_numbers[redrawing.name] = number + 1
                    yield drawn.frame


def redraw(
    reader: Reader, place: UploadPlace, rules: Rules | None, on_step: StepWatcher | None = None
) -> Span:
    redrawing = Redrawing(reader, place, rules, on_step)
    redrawing.span.frames = [drawn for _, drawn in redrawing.frames()]
    return redrawing.span


class Redrawing:
    """Reads one journal. It raises RecordingError for a bad one, and CannotRedraw if the rules are wrong."""

    def __init__(
        self, reader: Reader, place: UploadPlace, rules: Rules | None, on_step: StepWatcher | None = None
    ) -> None:
        self.span = Span(place)
        self._what = f"what player {place.player}'s client sent with its bookmark on tick {place.tick}"
        self._on_step = on_step
        with parsing(RecordingError, self._what):
            body = unpack(decompress(reader.upload_at(place), JOURNAL_BYTES_MAX))
            if shapes.mapping(body, "a journal", "version")["version"] != journal.VERSION:
                raise CannotRedraw(f"{self._what} needs a newer truetick")
            keys = ("name", "first_frame", "source", "predicts", "hides", "settings", "start", "entries")
            self._body = shapes.mapping(body, "a journal", *keys)
            self.name = shapes.integer(body["name"], "the journal's name")
            self._number = shapes.integer(body["first_frame"], "the first frame's number")
            self._predicts = shapes.boolean(body["predicts"], "whether the client predicted")
            self._welcome = _welcome_for(reader, place.player, body)
        self._had_other_rules = body["source"] != reader.header.game.source

        if rules is not None and schema_change(reader, rules) is not None:
            if self._predicts:
                raise self._cannot("the fields have changed since. Use --as-recorded")
            rules = None
        if rules is None and self._predicts:
            raise self._cannot("the client predicted, so that takes the rules. Use --game or --as-recorded")
        self._rules = rules
        self._schema = (rules.schema if rules else reader.schema).for_clients
        self._is_recorded_source = rules is not None and rules.identity.source == reader.header.game.source

        self._maker = self._new_maker()
        self._earlier: FrameMaker | None = None  # From a reconnection until its first snapshot.
        self._earlier_corrections = 0
        self._snapshots_bytes = 0
        self._ping: float | None = None
        self._tick = 0.0
        self._starved_seconds = 0.0
        self._refusals: dict[str, Any] = {}  # For the next frame.

    def _cannot(self, reason: str) -> CannotRedraw:
        place = self.span.place
        return CannotRedraw(
            f"player {place.player}'s frames before tick {place.tick} cannot be drawn again: {reason}"
        )

    def _new_maker(self) -> FrameMaker:
        with parsing(RecordingError, self._what):
            maker = FrameMaker(self._welcome, self._rules, self._schema, predicts=self._predicts)
        if maker.predictor:
            maker.predictor.on_step = self._on_step
        elif self._predicts:
            raise self._cannot("the client predicted, and these rules do not")
        return maker

    def frames(self) -> Iterator[tuple[int, DrawnFrame]]:
        """Yield each frame with its number. Each waits for the checksum that follows it, if one does."""
        try:
            yield from self._checked_frames()
        except GameCrash as crash:  # It did not on the client, which keeps only the frames that it finished.
            raise self._cannot(f"{crash}: {printable(str(crash.error))}") from crash

    def _checked_frames(self) -> Iterator[tuple[int, DrawnFrame]]:
        with parsing(RecordingError, self._what):
            entries = shapes.array(self._body["entries"], "the entries")
            if len(entries) > 2 * journal.ENTRIES_MAX:
                raise Malformed("there are too many entries")
            first_whole = self._number
            if self._body["start"] is not None:
                self._restore(self._body["start"])
                first_whole += 1  # The frame after a checkpoint cannot tell what has changed since the last.
            waiting: list[tuple[int, DrawnFrame]] = []
            for entry in entries:
                drawn = self._apply(shapes.array(entry, "an entry"))
                if drawn is not None:
                    if self._number >= first_whole:
                        waiting.append((self._number, drawn))
                    self._number += 1
                if entry[0] == journal.CHECKSUM or not self._predicts:
                    yield from waiting
                    waiting = []
            yield from waiting

    def _restore(self, start: object) -> None:
        tick, sync, private_rows, messages, state = shapes.array(start, "the start", 5)
        base = Base(shapes.integer(tick, "the start's tick"), lambda: sync, private_rows)
        self._maker.restore(base, map(self._snapshot_message, shapes.array(messages, "the snapshots")), state)

    def _apply(self, entry: tuple[Any, ...]) -> DrawnFrame | None:
        kind = entry[0] if entry else None
        if kind == journal.SNAPSHOT:
            _, data, ping_ms = shapes.array(entry, "a snapshot's entry", 3)
            self._add_snapshot(self._snapshot_message(data))
            self._ping = None if ping_ms is None else shapes.integer(ping_ms, "the ping") / 1000
        elif self._maker.newest is None:
            raise Malformed("a session must begin with a snapshot")
        elif kind == journal.FRAME:
            return self._draw(shapes.array(entry, "a frame's entry", 2 + len(Timing._fields)))
        elif kind == journal.INPUT:
            _, tick, codes, delay_steps = shapes.array(entry, "an input's entry", 4)
            self._schema.input._check_codes(codes)
            self._maker.add_input(shapes.integer(tick, "an input's tick"), codes)
            self.span.delays[tick] = shapes.integer(delay_steps, "an input's delay") / DELAY_STEPS_PER_TICK
        elif kind == journal.CHECKSUM:
            self._check(
                shapes.number(
                    shapes.array(entry, "a checksum's entry", 2)[1], "a checksum", -math.inf, math.inf
                )
            )
        elif kind == journal.REFUSALS:
            self._note_refusals(*shapes.array(entry, "an entry of refusals", 3)[1:])
        elif kind == journal.RECONNECTION:
            self._earlier = self._maker
            self._earlier_corrections = self._corrections()
            self._maker = self._new_maker()
        else:
            raise Malformed("an entry is of no known kind")
        return None

    def _snapshot_message(self, data: object) -> SnapshotMessage:
        self._snapshots_bytes += self._maker.snapshot_bytes
        if self._snapshots_bytes > SNAPSHOTS_BYTES_MAX:
            raise Malformed("its snapshots are too large")
        try:
            message = decode_message(shapes.binary(data, "a snapshot"))
        except WrongVersion:
            message = None
        if not isinstance(message, SnapshotMessage):
            raise Malformed("a snapshot is some other message")
        return message

    def _add_snapshot(self, message: SnapshotMessage) -> None:
        self._maker.add_snapshot(message)
        if self._earlier is not None:
            self._maker.take_over(self._earlier)
            self._earlier = None
        trailer = message.trailer
        if trailer.input_tick and trailer.early_us < 0:
            self.span.late_inputs.append(LateInput(trailer.input_tick, -trailer.early_us / 1e6))

    def _note_refusals(self, entries: object, lost_count: object) -> None:
        types = self._schema.commands
        refusals = []
        for entry in shapes.array(entries, "the refusals"):
            type_index, values, reason = shapes.array(entry, "a refusal", 3)
            command_type = types[shapes.integer(type_index, "a command's type", most=len(types) - 1)]
            refusals.append(Refused(command_type._from_plain(values), shapes.string(reason, "a reason")))
        self._refusals = {
            "refusals": refusals,
            "commands_lost": shapes.integer(lost_count, "the lost commands"),
        }

    def _draw(self, entry: tuple[Any, ...]) -> DrawnFrame:
        maker = self._maker
        assert maker.newest is not None
        tick_rate = self._welcome.tick_rate
        newest_moment = maker.newest.tick - maker.first_tick
        timing = Timing(*entry[1:-1])
        shapes.number(timing.moment, "a frame's moment", 0, newest_moment + tick_rate)
        shapes.number(timing.seconds, "a frame's length", -_SECONDS_MAX, _SECONDS_MAX)
        shapes.number(timing.speed, "a frame's speed", 0, SPEED_MAX)
        shapes.number(timing.lead_fraction, "a frame's fraction of a tick", -maker.lead_ticks_max, 1)
        shapes.boolean(timing.shows_events, "whether a frame shows events")
        connected = shapes.boolean(entry[-1], "whether a frame is connected")
        drawn_tick = maker.first_tick + timing.moment
        input_tick = drawn_tick
        if timing.lead_ticks is not None:
            shapes.integer(timing.lead_ticks, "a frame's lead", -COUNT_MAX, maker.lead_ticks_max)
            input_tick = maker.newest.tick + timing.lead_ticks - 1 + timing.lead_fraction

        frame = maker.frame(timing)
        if self._refusals or not connected:
            frame = replace(frame, connected=connected, **self._refusals)
            self._refusals = {}
        self._tick = max(self._tick, input_tick, drawn_tick)
        if timing.moment > newest_moment:
            self._starved_seconds += timing.seconds
        else:
            self._starved_seconds = 0.0
        behind_seconds = max(0.0, input_tick - drawn_tick) / tick_rate
        return DrawnFrame(
            frame, self._tick, behind_seconds, self._starved_seconds, self._ping, self._corrections()
        )

    def _corrections(self) -> int:
        predictor = self._maker.predictor
        return self._earlier_corrections + (predictor.corrections if predictor else 0)

    def _check(self, checksum: float) -> None:
        predictor = self._maker.predictor
        if predictor is None or not predictor.has_just_reconciled:
            raise Malformed("a checksum follows a frame that began no prediction")
        if math.isclose(
            predictor.checksum(), checksum, rel_tol=_CHECKSUM_TOLERANCE, abs_tol=_CHECKSUM_TOLERANCE
        ):
            return
        if self._had_other_rules:
            cause = "That client had another version of the rules than the server"
        elif not self._is_recorded_source:
            cause = "The rules have changed since: use --as-recorded"
        else:
            cause = "So it reads something that is not in the world, which `truetick check` can find"
        raise self._cannot(
            f"near tick {round(self._tick)}, `control` does not predict here what it did there. {cause}"
        )


def _welcome_for(reader: Reader, player: int, body: dict[str, Any]) -> WelcomeMessage:
    """The client names the settings that it was sent. Their values are taken from the server's own record."""
    header = reader.header
    names = shapes.array(body["settings"], "the settings' names")
    return WelcomeMessage(
        game=header.game,
        schema=header.schema,
        settings={name: value for name, value in header.setup.settings.items() if name in names},
        tick_rate=header.setup.tick_rate,
        snapshot_rate=header.setup.snapshot_rate,
        player=player,
        hides=shapes.boolean(body["hides"], "whether the game hides entities"),
    )
