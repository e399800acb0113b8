"""The commands that the server itself sends to a room: from the service, from an admin, or from a test."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from truetick.errors import TruetickError
from truetick.protocol.server.events import CommandRan
from truetick.protocol.server.limits import Limits
from truetick.rules.schema import Schema
from truetick.simulation.record import SERVER, TickRecord
from truetick.simulation.simulation import Refusal
from truetick.text import brief
from truetick.world.keywords import is_server_only
from truetick.world.message import Command


class ServerCommands:
    """Queues them for the next ticks, and says what came of each. `RoomMachine` drives it.

    Each gets a number, by which its sender knows the answer. They run in that order, before the players'.
    """

    __slots__ = (
        "_last_number",
        "_limits",
        "_types",
        "waiting",
    )

    def __init__(self, schema: Schema, limits: Limits) -> None:
        self.waiting: dict[int, tuple[int, tuple[Any, ...]]] = {}  # By number: its type's index, and values.
        self._types = schema.commands
        self._limits = limits
        self._last_number = 0

    def add(self, command: Command) -> int:
        """Queue it and return its number, or raise TruetickError."""
        if type(command) not in self._types:
            raise TruetickError(f"{brief(command)} is not one of the game's commands")
        require_sent_by_server(type(command))
        if len(self.waiting) >= self._limits.server_commands_queued_max:
            raise TruetickError(f"the room has {len(self.waiting)} of the server's commands waiting already")
        self._last_number += 1
        self.waiting[self._last_number] = (self._types.index(type(command)), command._to_plain())
        return self._last_number

    def put_into(self, record: TickRecord) -> TickRecord:
        """That record with the commands whose turn it is, which then wait no more."""
        numbers = list(islice(self.waiting, self._limits.commands_per_tick_max))
        commands = [(SERVER, number, *self.waiting.pop(number)) for number in numbers]
        return record._replace(commands=(*commands, *record.commands))


def require_sent_by_server(kind: type[Command]) -> None:
    if not is_server_only(kind):
        raise TruetickError(
            f'{kind.__name__} is a command for players. Declare it with sent_by="server" to send it from here'
        )


def answers(record: TickRecord, refusals: Iterable[Refusal]) -> list[CommandRan]:
    """What came of each of the server's commands in a record that has run."""
    reasons = {number: reason for player, number, reason in refusals if player == SERVER}
    numbers = [number for player, number, _, _ in record.commands if player == SERVER]
    return [CommandRan(number, record.tick, reasons.get(number)) for number in numbers]
