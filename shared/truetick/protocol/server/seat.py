"""What a room keeps for one player, whether or not they are connected."""

from collections import deque
from typing import Any

from truetick.protocol.server.accounts import Account
from truetick.protocol.server.limits import Limits
from truetick.rules.inputs import Input
from truetick.simulation.input_queue import InputQueue

REFUSALS_REMEMBERED_MAX = 1024  # To say again after a drop. Over: the oldest are forgotten.


class Seat:
    """A player's inputs and commands, from their arrival until their tick. It outlasts a connection."""

    __slots__ = ("account", "applied", "command_number", "commands", "inputs", "networks", "refusals")

    def __init__(self, kind: type[Input], limits: Limits) -> None:
        # A recording holds no account, so a seat that came from one has None until its player is back.
        self.account: Account | None = None
        self.inputs = InputQueue(kind, limits.presses_queued_max)
        self.applied = kind._neutral  # The input that the simulation has.
        self.commands: deque[tuple[int, int, tuple[Any, ...]]] = deque()  # Number, type and values.
        self.command_number = 0  # Of the last one received.
        self.networks: tuple[str, ...] = ()  # Those of its latest connection.
        self.refusals: deque[bytes] = deque(maxlen=REFUSALS_REMEMBERED_MAX)
