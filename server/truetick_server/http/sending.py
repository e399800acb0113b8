"""`admin send` and `admin retry`: what the holder of the admin token may send to a room or to the service."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from http import HTTPStatus
from typing import Any

from truetick.errors import TruetickError
from truetick.text import printable
from truetick_server.denied import Denied
from truetick_server.hosting.room import HostedRoom
from truetick_server.http.decisions import bad_request
from truetick_server.http.typed_commands import typed_command

SEND = "send"


async def send(room: HostedRoom, name: str, pairs: Sequence[str], seconds_max: float) -> dict[str, Any]:
    """Return the tick on which it ran. That is None if it still waits, as it does in a paused room."""
    if not name:
        raise bad_request("name a command, and its values: truetick admin send Gift xp=5")
    try:
        command = typed_command(room.simulation.schema, name, pairs)
    except TruetickError as error:
        raise bad_request(printable(str(error))) from None

    def log_outcome(answer: asyncio.Future[int]) -> None:
        outcome = answer.exception() or f"it ran on tick {answer.result()}"
        room.log.info("admin: sent %s, and %s", type(command).__name__, outcome)

    try:
        answer = room.send_command(command)
        answer.add_done_callback(log_outcome)
        status = room.machine.status()
        if status.steps_left or not status.paused:
            await asyncio.wait([answer], timeout=seconds_max)
        return {"tick": answer.result() if answer.done() else None}
    except TruetickError as error:
        raise Denied(HTTPStatus.CONFLICT, "command_refused", printable(str(error))) from None


async def retry(retry_events: Callable[[], Awaitable[int]], seconds_max: float) -> dict[str, Any]:
    """Return how many events were set aside, and are now waiting again."""
    try:
        async with asyncio.timeout(seconds_max):
            return {"events": await retry_events()}
    except TimeoutError:
        raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, "store_down", "the saves do not answer") from None
