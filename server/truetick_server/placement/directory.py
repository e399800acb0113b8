"""Who has which room, in Redis or Valkey. Nodes say it all again on each beat, so it may be lost."""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Literal
from urllib.parse import urlsplit

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, ConnectionError, RedisError

from truetick.errors import TruetickError

BEAT_SECONDS = 0.5
LEASE_SECONDS = 2.5
# Any outage that lets a lease run out is a break in the beats. For a while after one, no room is taken over.
BREAK_SECONDS, SETTLE_SECONDS = 1.5, 2.0
CALL_SECONDS_MAX = 1.0
CONNECTIONS_MAX = 8


class Unreachable(TruetickError):
    """Redis did not answer, or answered with an error."""


class NameTaken(TruetickError):
    pass


class Unsettled(Exception):
    """The directory is refilling."""


@dataclass(frozen=True)
class Node:
    name: str
    token: str  # New for each process.
    url: str  # Empty behind a proxy.
    beats: int  # As counted on the volume.
    load: int = 0
    accepts: bool = True
    epoch: int = 0  # Of the room that was asked about. 0 until it is open.
    listing: str = "[]"

    @property
    def place(self) -> str:
        """Where to send a client, relative to where it is."""
        return f"{self.url}?node={self.name}"

    @property
    def rooms(self) -> list[dict[str, Any]]:
        return [room | {"node": self.name} for room in json.loads(self.listing)]


class Directory:
    def __init__(self, url: str, game: str, name: str) -> None:
        self.name, self.token, self._prefix = name, secrets.token_hex(8), f"truetick:{game}:"
        try:
            if "@" in url and "@" not in urlsplit(url).netloc and not url.startswith("unix:"):
                raise TruetickError("in --cluster, write a password's #, / and ? as %23, %2F and %3F")
            pool = BlockingConnectionPool.from_url(
                url,
                max_connections=CONNECTIONS_MAX,
                decode_responses=True,
                retry=Retry(
                    NoBackoff(), 1, (ConnectionError,)
                ),  # An idle connection may be to an earlier Redis.
            )
            self.address = urlsplit(url).netloc.rpartition("@")[2] or urlsplit(url).path
        except (TypeError, ValueError):  # Not the URL, which may hold a password.
            raise TruetickError(
                "--cluster takes the like of redis://HOST:6379/0, or rediss:// for TLS"
            ) from None
        self._redis = Redis.from_pool(pool)
        self._script = self._redis.register_script((files(__package__) / "directory.lua").read_text("utf-8"))
        self._one_at_a_time = asyncio.Lock()  # Or a beat could renew a lease that has just been given up.

    async def _answer(self, call: Awaitable[Any], seconds: float = 0) -> Any:
        try:
            async with asyncio.timeout(seconds + CALL_SECONDS_MAX):
                return await call
        except (OSError, RedisError, TypeError) as error:  # A TypeError is from an unknown option in the URL.
            cause = str(error).rstrip(".") or "it did not answer in time"
            if isinstance(error, AuthenticationError):
                cause = "the password is wrong or missing. It goes in the URL: redis://:PASSWORD@HOST"
            raise Unreachable(f"cannot use Redis at {self.address}: {cause}") from None

    async def _call(self, operation: str, **given: object) -> dict[str, Any]:
        times = {"lease_ms": LEASE_SECONDS, "break_ms": BREAK_SECONDS, "settle_ms": SETTLE_SECONDS}
        given |= {"name": self.name, "token": self.token} | {n: round(s * 1000) for n, s in times.items()}
        answer: dict[str, Any] = json.loads(
            await self._answer(self._script(args=[self._prefix, operation, json.dumps(given)]))
        )
        return answer

    async def beat(self, me: Node, epochs: Mapping[str, int]) -> tuple[list[Node], list[str]]:
        """Renew our leases. Return the live nodes, and the rooms that another has with a later epoch."""
        async with self._one_at_a_time:
            answer = await self._call("beat", **vars(me), epochs=dict(epochs))
        if answer.get("taken"):
            raise NameTaken(f"another node is called {self.name}: give each its own --node")
        return [Node(**node) for node in answer["nodes"]], list(answer["lost"])

    async def place(self, room: str, why: Literal["looking", "new", "here", "orphaned"]) -> Node | None:
        """Its owner. If it has none, then unless `looking` it goes to the least loaded node, or `here`."""
        answer = await self._call("place", room=room, why=why)
        if answer.get("unsettled"):
            raise Unsettled
        return Node(**answer["node"]) if answer.get("node") else None

    async def hand_on(self, room: str) -> Node | None:
        async with self._one_at_a_time:
            answer = await self._call("place", room=room, why="moving")
        return Node(**answer["node"]) if answer.get("node") else None

    async def opened(self, room: str, epoch: int) -> None:
        await self._call("opened", room=room, epoch=epoch)

    async def release(self, room: str) -> None:
        async with self._one_at_a_time:
            await self._call("release", room=room)

    async def ownerless(self, rooms: Sequence[str]) -> list[str]:
        return list((await self._call("ownerless", rooms=rooms))["rooms"])

    async def survey(self) -> list[Node]:
        """With their rooms, as of their last beats."""
        return [Node(**node) for node in (await self._call("survey"))["nodes"]]

    async def next_placed(self) -> str | None:
        """Wait a while for a room that we are to take over."""
        popping: Any = self._redis.blpop([f"{self._prefix}inbox:{self.token}"], 1)
        popped = await self._answer(popping, 1)
        return str(popped[1]) if popped else None

    async def leave(self) -> None:
        """All our leases end with this."""
        try:
            await self._call("leave")
        finally:
            await self._redis.aclose()
