"""Who has which room, in Redis or Valkey.

A node holds each of its rooms by a lease, which runs out unless the node renews it. It does so on each beat,
and says all that it has again, so Redis may lose everything. The operations are in directory.lua.
"""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Mapping, Sequence
from importlib.resources import files
from typing import Any, Literal
from urllib.parse import urlsplit

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, ConnectionError, ReadOnlyError, RedisError

from truetick.errors import TruetickError
from truetick.text import without_quotes
from truetick_server.placement.directory import Node

BEAT_SECONDS = 0.5
LEASE_SECONDS = 2.5
# Any outage that lets a lease run out is a break in the beats. For a while after one, no room is taken over,
# because its owner may be alive and about to say so.
BREAK_SECONDS = 1.5
SETTLE_SECONDS = 2.0
CALL_SECONDS_MAX = 1.0
CONNECTIONS_MAX = 8
_INBOX_WAIT_SECONDS = 1


class Unreachable(TruetickError):
    """Redis did not answer, or answered with an error."""


class NameTaken(TruetickError):
    """A node that is alive has our name."""


class Unsettled(Exception):
    """Redis is still being refilled, so it cannot yet say that a room has no owner."""


class Leases:
    """This node's connection to Redis. Each call is atomic there, and raises Unreachable if it fails."""

    def __init__(self, url: str, game: str, name: str) -> None:
        url = without_quotes(url)
        self.name = name
        self.token = secrets.token_hex(8)  # Tells this process from an earlier one of the same name.
        self._url = url
        self._game = game
        self._prefix = f"truetick:{game}:"
        self._redis = Redis.from_pool(_pool_for(url))
        parts = urlsplit(url)
        self.address = parts.netloc.rpartition("@")[2] or parts.path  # For messages, with no password.
        self._script = self._redis.register_script((files(__package__) / "directory.lua").read_text("utf-8"))
        self._one_at_a_time = asyncio.Lock()  # Or a beat could renew a lease that has just been given up.

    async def _answer(self, call: Awaitable[Any], extra_seconds: float = 0) -> Any:
        try:
            async with asyncio.timeout(extra_seconds + CALL_SECONDS_MAX):
                return await call
        except (OSError, RedisError, TypeError) as error:  # A TypeError is from an unknown option in the URL.
            cause = str(error).rstrip(".") or "it did not answer in time"
            if isinstance(error, AuthenticationError):
                cause = "the password is wrong or missing. It goes in the URL: redis://:PASSWORD@HOST"
            if isinstance(error, ReadOnlyError) or "READONLY" in cause:  # A script's error has only the text.
                # Redis has failed over, and our connections lead to what is now a replica. New ones will not.
                await self._redis.connection_pool.disconnect()
            raise Unreachable(f"cannot use Redis at {self.address}: {cause}") from None

    async def _call(self, operation: str, **arguments: object) -> dict[str, Any]:
        arguments |= {
            "name": self.name,
            "token": self.token,
            "lease_ms": round(LEASE_SECONDS * 1000),
            "break_ms": round(BREAK_SECONDS * 1000),
            "settle_ms": round(SETTLE_SECONDS * 1000),
        }
        call = self._script(args=[self._prefix, operation, json.dumps(arguments)])
        answer: dict[str, Any] = json.loads(await self._answer(call))
        return answer

    async def beat(self, this_node: Node, epochs: Mapping[str, int]) -> tuple[list[Node], list[str]]:
        """Renew our leases. Return the live nodes, and the rooms that another has with a later epoch."""
        async with self._one_at_a_time:
            answer = await self._call(
                "beat",
                url=this_node.url,
                beats=this_node.beats,
                load=this_node.load,
                accepts=this_node.accepts,
                listing=json.dumps(this_node.rooms),
                owners=json.dumps(this_node.owners),
                epochs=dict(epochs),
            )
        if answer.get("taken"):
            raise NameTaken(f"another node is called {self.name}: give each its own --node")
        return [_node_from(node) for node in answer["nodes"]], list(answer["lost"])

    async def extend(self, rooms: Sequence[str]) -> None:
        """Put off the end of our leases. It makes a connection of its own, so any event loop may call it."""
        twin = Leases(self._url, self._game, self.name)
        twin.token = self.token
        try:
            await twin._call("extend", rooms=rooms)
        finally:
            await twin._redis.aclose()

    async def place(self, room: str, why: Literal["looking", "new", "here", "orphaned"]) -> Node | None:
        """Return the room's owner. If it has none, then unless we are only `looking` it is given one.

        That is the least loaded node, or with `here` this one. An `orphaned` room's new owner is told.
        """
        answer = await self._call("place", room=room, why=why)
        if answer.get("unsettled"):
            raise Unsettled
        return _owner_in(answer)

    async def hand_on(self, room: str) -> Node | None:
        """Give up our lease, and have another node resume the room. Return that node, if any will."""
        async with self._one_at_a_time:
            return _owner_in(await self._call("place", room=room, why="moving"))

    async def opened(self, room: str, epoch: int) -> None:
        await self._call("opened", room=room, epoch=epoch)

    async def release(self, room: str) -> None:
        async with self._one_at_a_time:
            await self._call("release", room=room)

    async def ownerless(self, rooms: Sequence[str]) -> list[str]:
        answer = await self._call("ownerless", rooms=rooms)
        return list(answer["rooms"])

    async def survey(self) -> list[Node]:
        """The live nodes with their rooms, as of their last beats."""
        answer = await self._call("survey")
        return [_node_from(node) for node in answer["nodes"]]

    async def next_placed(self) -> str | None:
        """Wait a while for the name of a room that we are to take over."""
        popping: Any = self._redis.blpop([f"{self._prefix}inbox:{self.token}"], _INBOX_WAIT_SECONDS)
        popped = await self._answer(popping, _INBOX_WAIT_SECONDS)
        return str(popped[1]) if popped else None

    async def leave(self) -> None:
        """All our leases end with this."""
        try:
            await self._call("leave")
        finally:
            await self._redis.aclose()


def _pool_for(url: str) -> BlockingConnectionPool:
    """No message here repeats the URL, which may hold a password."""
    try:
        if url.startswith(("redis://", "rediss://")) and "@" in url and "@" not in urlsplit(url).netloc:
            raise TruetickError("in --cluster, write a password's #, / and ? as %23, %2F and %3F")
        try_once_more = Retry(
            NoBackoff(), 1, (ConnectionError,)
        )  # An idle connection may be to an old Redis.
        return BlockingConnectionPool.from_url(
            url, max_connections=CONNECTIONS_MAX, decode_responses=True, retry=try_once_more
        )
    except (TypeError, ValueError):
        raise TruetickError("--cluster takes the like of redis://HOST:6379/0, or rediss:// for TLS") from None


def _node_from(fields: dict[str, Any]) -> Node:
    """Redis keeps a node's rooms as one text of JSON, and gives that only to a survey."""
    rooms = json.loads(fields.pop("listing", "[]"))
    owners = json.loads(fields.pop("owners", None) or "{}")  # An older node gives none.
    return Node(**fields, rooms=rooms, owners=owners)


def _owner_in(answer: dict[str, Any]) -> Node | None:
    return _node_from(answer["node"]) if answer.get("node") else None
