"""Lets a coroutine wait for what came of a command that the server has sent to a room."""

import asyncio

from truetick.errors import TruetickError
from truetick.protocol.server.events import CommandRan
from truetick.protocol.server.machine import RoomMachine
from truetick.text import printable
from truetick.world.message import Command


class Refused(TruetickError):
    """The game's `command` hook said no."""


class Answers:
    """One room's commands that have no answer yet. Each gets exactly one, even if the room stops."""

    def __init__(self) -> None:
        self._awaited: dict[int, asyncio.Future[int]] = {}  # By the command's number.

    def send(self, machine: RoomMachine, command: Command) -> asyncio.Future[int]:
        """Queue it. The future gives the tick on which it ran. Cancelling that takes it back, if it waits."""
        number = machine.send_command(command)
        answer: asyncio.Future[int] = asyncio.get_running_loop().create_future()

        def on_done(_: object) -> None:
            if answer.cancelled():
                machine.withdraw_command(number)
                if self._awaited.get(number) is answer:
                    del self._awaited[number]

        answer.add_done_callback(on_done)
        self._awaited[number] = answer
        return answer

    def give(self, ran: CommandRan) -> None:
        answer = self._awaited.pop(ran.number, None)
        if answer is None or answer.done():
            return
        if ran.refusal is None:
            answer.set_result(ran.tick)
        else:
            answer.set_exception(Refused(f"the game refused the command: {printable(ran.refusal)}"))

    def fail_all(self, reason: str) -> None:
        """The machine has stopped, so that none of them will run to its end."""
        for answer in self._awaited.values():
            if not answer.done():
                answer.set_exception(TruetickError(f"the command has not run, because {reason}"))
        self._awaited.clear()
