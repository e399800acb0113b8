"""Matches each event that prediction emitted with the server's own, so that it shows only once.

When the player fires, `control` emits the bang on the client at once. Every reconciliation replays that tick
and emits it again, and at last the server's own arrives. The player must hear only the first.
"""

from collections.abc import Callable
from typing import Any

from truetick import shapes
from truetick.codec.snapshot import TimedEvent
from truetick.prediction.saved_parts import load_events, save_events
from truetick.prediction.scene import Scene
from truetick.prediction.spawns import PROVISIONAL_ID
from truetick.rules.schema import Schema
from truetick.world.containers.dict_field import Dict
from truetick.world.containers.list_field import List
from truetick.world.fields import Field, Float
from truetick.world.message import Event

UNCONFIRMED_SECONDS_MAX = 0.5  # To wait for the server's copy of an event that is no longer predicted.
UNCONFIRMED_EVENTS_MAX = 256  # Over: the oldest are forgotten, and may show twice.

Likeness = Callable[[Event, Event], bool]


class PredictedEvents:
    """Remembers the events that were shown early, until the server confirms them with its own.

    The predictor passes every event that it predicts through one. It outlasts the predictor, since the
    server's copy may come after a reconnection.
    """

    def __init__(self, tick_rate: int) -> None:
        self._wait_ticks = UNCONFIRMED_SECONDS_MAX * tick_rate
        self._unconfirmed: list[TimedEvent] = []
        self._known_tick = -1  # The server's events up to this tick have been matched already.

    def show(self, events: list[TimedEvent]) -> list[Event]:
        """Remember newly predicted events, and return them for the frame."""
        self._unconfirmed = [*self._unconfirmed, *events][-UNCONFIRMED_EVENTS_MAX:]
        return [timed.event for timed in events]

    def reconcile(self, scene: Scene, tick: int, replayed: list[TimedEvent]) -> list[Event]:
        """Account for each event shown, now that the server's events are known up to `tick`.

        If the server has sent the same event, that is withdrawn from the scene. If the new run emitted it
        again, among `replayed`, it goes on waiting. Return the replayed events that have not been shown yet.
        """
        from_server = [timed for timed in scene.events_after(self._known_tick) if timed.in_control]
        earlier_tick = self._known_tick
        self._known_tick = tick
        not_yet_shown = list(replayed)
        unmatched = self._unconfirmed
        self._unconfirmed = []
        # Exact matches go first, so that another player's similar event is not taken for this player's.
        for is_like in (Event.__eq__, _is_nearly_equal):
            still_unmatched = []
            for shown in unmatched:
                match = _take_match(from_server, shown, is_like)
                if match is not None:
                    scene.withdraw(match)
                    continue
                match = _take_match(not_yet_shown, shown, is_like)
                if match is not None:
                    self._unconfirmed.append(match)
                else:
                    still_unmatched.append(shown)
            unmatched = still_unmatched
        # The rest may have been predicted wrongly. Or the input was late, and the server's is yet to come.
        for shown in unmatched:
            # The wait begins with the snapshot that passes the event. After a stall that is long after its
            # tick, and presses that reached the server together are still running there, one on each tick.
            if earlier_tick < shown.tick < tick:
                self._unconfirmed.append(shown._replace(tick=tick))
            elif shown.tick > tick - self._wait_ticks:
                self._unconfirmed.append(shown)
        return self.show(not_yet_shown)

    def save(self, schema: Schema) -> tuple[Any, ...]:
        return self._known_tick, save_events(self._unconfirmed, schema)

    def restore(self, plain: object, schema: Schema) -> None:
        known_tick, unconfirmed = shapes.array(plain, "the predicted events", 2)
        self._known_tick = shapes.integer(known_tick, "the tick of the known events", -1)
        self._unconfirmed = load_events(unconfirmed, schema)[-UNCONFIRMED_EVENTS_MAX:]


def _take_match(events: list[TimedEvent], shown: TimedEvent, is_like: Likeness) -> TimedEvent | None:
    """Remove and return the event that is like `shown` and nearest to it in time, if any is like it."""
    alike = [index for index, timed in enumerate(events) if is_like(timed.event, shown.event)]
    if not alike:
        return None
    nearest = min(alike, key=lambda index: abs(events[index].tick - shown.tick))
    return events.pop(nearest)


def _is_nearly_equal(candidate: Event, shown: Event) -> bool:
    """Whether two events differ only in floats, which a small correction changes, and in provisional ids."""
    if type(candidate) is not type(shown):
        return False
    values = zip(shown._fields.values(), candidate._to_plain(), shown._to_plain(), strict=True)
    return all(_is_nearly(field, value, shown_value) for field, value, shown_value in values)


def _is_nearly(field: Field[Any], value: Any, shown: Any) -> bool:
    """Likewise for two plain values of one field."""
    if isinstance(field, Float) or value == shown:
        return True
    if not isinstance(field, List | Dict):
        return type(shown) is int and shown >= PROVISIONAL_ID
    if len(value) != len(shown):
        return False
    for item, shown_item in zip(value, shown, strict=True):
        if isinstance(field, List):
            is_alike = _is_nearly(field.item, item, shown_item)
        else:
            is_alike = all(map(_is_nearly, (field.key, field.value), item, shown_item))
        if not is_alike:
            return False
    return True
