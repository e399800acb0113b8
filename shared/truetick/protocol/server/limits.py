"""How much a server lets each connection, room and recording cost, and what happens past that."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from truetick.errors import TruetickError
from truetick.simulation.input_queue import PRESSES_QUEUED_MAX
from truetick.text import brief, suggest

_MAY_BE_ZERO = (
    "reconnect_seconds_max",
    "room_empty_seconds_max",
    "probation_seconds_max",
    "disk_free_bytes_min",
    "bookmark_seconds_min",
    "frames_bytes_max",
    "trial_rooms_max",
)
_VALUE_MAX = 10**15
# Each limit on one address, and the limit on the whole server of which it is a share.
_SHARES = {
    "connections_per_address_max": "connections_max",
    "seats_per_address_max": "connections_max",
    "rooms_per_address_max": "rooms_max",
}


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Each bound that `serve --limit` can change. The comment says what happens past it.

    docs/reference/limits.md lists them, and a test holds it to that.
    """

    connections_max: int = 5000  # Over: drop the newcomer.
    connections_per_address_max: int = 256  # Likewise. This and the next four do not apply to loopback.
    seats_per_address_max: int = 256  # In all rooms, connected or held. Over: no new seat.
    rooms_per_address_max: int = 64  # That it has a seat in, or has just opened. Over: no seat in another.
    connects_per_second_max: float = 10.0  # From one address, after a burst of as many as it may have open.
    new_accounts_per_hour_max: int = 256  # In the saves, from one address. Over: refuse the newcomer.
    wrong_codes_per_minute_max: int = 10  # From one address, but for loopback. Over: no code is tried.
    handshake_seconds_max: float = 5.0  # From connecting to saying hello. Over: close.
    idle_seconds_max: float = 20.0  # Without taking a snapshot. Over: drop the connection.
    reconnect_seconds_max: float = 20.0  # That a dropped player's seat is held. Over: they leave.
    step_seconds_max: float = 10.0  # In lockstep, from a tick's first step. Over: it runs without the rest.
    message_bytes_max: int = 4096  # Over: close.
    messages_per_second_max: int = 240  # On top of one for each tick. Over, after a burst: close.
    message_burst_seconds: float = 3.0
    send_buffer_bytes_max: int = 65_536  # Over: skip snapshots.
    unseen_seconds_max: float = 1.0  # Age of a client's newest snapshot. Over: skip snapshots.
    joins_per_tick_max: int = 16  # In one room. Over: they wait.
    sync_bytes_per_snapshot_max: int = 2**20  # Over: other joiners wait for the next snapshot.
    event_backlog_max: int = 4096  # Kept for clients that skip. Over: they are told of the gap.
    input_silence_seconds_max: float = 0.5  # Over: axes and buttons lapse.
    input_lead_seconds_max: float = 2.0  # Over: the input applies that far ahead, and no further.
    view_buffer_seconds_max: float = 0.25  # Behind a client's newest snapshot but one. Over: rewind this far.
    presses_queued_max: int = PRESSES_QUEUED_MAX  # For each Press field. Over: more are ignored.
    commands_per_tick_max: int = 8  # For each player. Over: they wait.
    commands_queued_max: int = 64  # Over: refuse the command.
    server_commands_queued_max: int = 1024  # In one room. Over: `send` raises.
    bookmark_seconds_min: float = 1.0  # Between two from one connection. Under: the second is ignored.
    frames_bytes_max: int = 500_000  # That come with one bookmark. Over: the client sends a shorter span.
    room_frames_bytes_per_hour_max: int = 5 * 10**6  # Over: a bookmark is kept without its frames.
    server_frames_bytes_per_hour_max: int = 200 * 10**6  # Likewise.
    hook_seconds_max: float = 10.0  # For one call of any hook but `start`. Over: its room stops.
    probation_seconds_max: float = 60.0  # Of game time under changed rules. Over: a crash ends the room.
    parked_seconds_max: float = 86_400.0  # That a room waits for other rules. Over: it is given up.
    load_seconds_max: float = 8.0  # That a join or a resume waits for the store. Over: refuse it, or park.
    unsaved_events_max: int = 10_000  # Of one room, waiting for the store. Over: it stops saving meanwhile.
    rooms_max: int = 256  # Over: refuse to open another.
    room_empty_seconds_max: float = 10.0  # Over: close it, unless it is main.
    trial_rooms_max: int = 32  # That a starting node tries its rules on. Over: the rest are not tried.
    trial_seconds_max: float = 30.0  # For that whole trial. Over: likewise.
    service_seconds_max: float = 30.0  # For one call of a service's method. Over: cancel it, as a failure.
    service_tries_max: int = 8  # Of one event. Over: set it aside.
    service_stop_seconds_max: float = 3.0  # For the last events, and again for `stop`. Over: go without.
    unheard_events_max: int = 50_000  # That wait in the outbox for a service. Over: no new room opens.
    outbox_events_max: int = 100_000  # That wait, and as many that are set aside. Over: drop the oldest.
    part_bytes_max: int = 256 * 10**6  # Of one file of a recording. Over: begin another.
    part_seconds_max: float = 7200.0  # Likewise.
    recorder_backlog_bytes_max: int = 2**26  # Of one room, waiting for the disk. Over: leave a gap.
    disk_free_bytes_min: int = 500 * 10**6  # Under: warn.

    @property
    def idle_text(self) -> str:
        """The reason that a client is given, past `idle_seconds_max`."""
        return f"the client read nothing for {self.idle_seconds_max:g} seconds"

    @classmethod
    def parse(cls, given: Mapping[str, str]) -> Self:
        """From the names and values of `--limit`. A name may have dashes, and may leave out its `_max`."""
        defaults = {field.name: field.default for field in fields(cls)}
        values: dict[str, Any] = {}
        for spelt, text in given.items():
            name = spelt.replace("-", "_")
            if f"{name}_max" in defaults:
                name += "_max"
            if name not in defaults:
                raise TruetickError(f"there is no limit {spelt!r}. {suggest(name, defaults)}")
            values[name] = _parse_value(name, text, whole=type(defaults[name]) is int)
        return cls().changed(**values)

    def changed(self, **values: Any) -> Self:
        """These limits with those values. Each limit by address that is not among them follows suit.

        It grows with `connections_per_address_max`, so that one flag lets a crowd in. Otherwise it is kept to
        half of a total that is changed, so that a small server cannot be filled by one address either.
        """
        before = self.connections_per_address_max
        crowd = values.get("connections_per_address_max", before)
        following: dict[str, Any] = {}
        for share, total in _SHARES.items():
            if crowd > before:
                following[share] = getattr(self, share) * crowd // before
            elif total in values:
                following[share] = min(getattr(self, share), max(1, values[total] // 2))
        if crowd > before:
            following["new_accounts_per_hour_max"] = self.new_accounts_per_hour_max * crowd // before
        if crowd <= before and "connections_per_address_max" in values:
            following.pop("seats_per_address_max", None)  # Each connection that it allows may want a seat.
        return replace(self, **(following | values))


def _parse_value(name: str, text: str, *, whole: bool) -> float:
    may_be_zero = name in _MAY_BE_ZERO
    with suppress(ValueError):
        value = int(text) if whole else float(text)
        if 0 < value < _VALUE_MAX or (value == 0 and may_be_zero):
            return value
    sort = "whole number" if whole else "number"
    least = "from 0" if may_be_zero else "above 0"
    raise TruetickError(f"{name} takes a {sort} {least}, not {brief(text)}")
