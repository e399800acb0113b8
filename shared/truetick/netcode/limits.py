"""How much a server lets each connection cost, and what happens past that."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Limits:
    connections_max: int = 5000  # Over: drop the newcomer.
    handshake_seconds_max: float = 5.0  # From connecting to saying hello. Over: close.
    messages_per_second_max: int = 240  # On top of one for each tick. Over, after a burst: close.
    message_burst_seconds: float = 3.0
    send_buffer_bytes_max: int = 65_536  # Over: skip snapshots.
    unseen_seconds_max: float = 1.0  # Age of a client's newest snapshot. Over: skip snapshots.
    skipping_seconds_max: float = 30.0  # Over: close.
    sync_bytes_per_snapshot_max: int = 2**20  # Over: other joiners wait for the next snapshot.
    event_backlog_max: int = 4096  # Kept for clients that skip. Over: they are told of the gap.
    input_silence_seconds_max: float = 0.5  # Over: axes and buttons lapse.
    input_lead_seconds_max: float = 2.0  # Over: the input applies that far ahead, and no further.
    view_buffer_seconds_max: float = 0.25  # Behind a client's newest snapshot but one. Over: rewind this far.
    presses_queued_max: int = 8  # For each Press field. Over: more are ignored.
    commands_per_tick_max: int = 8  # For each player. Over: they wait.
    bookmark_seconds_min: float = 1.0  # Between two from one connection. Under: the second is ignored.
    commands_queued_max: int = 64  # Over: refuse the command.
