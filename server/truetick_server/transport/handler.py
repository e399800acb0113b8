"""What a transport needs from the rest of the server, and what it gives it."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, Protocol

from websockets.http11 import Request


class Receiver(Protocol):
    """Takes a transport's messages. They go straight to it and not through the handler, to spare a call."""

    @property
    def receive(self) -> Callable[[Any, bytes, int], None]:
        """Call it with the transport's handler, one whole message, and the time."""


class Transport(Protocol):
    """One client's socket. No call on it waits, so a tick never waits for a client."""

    sent_bytes: int  # Of all its messages so far.

    @property
    def awaits_pong(self) -> bool:
        """Whether the last `ping` is still unanswered."""

    def ping(self) -> None:
        """Ask the client to answer as soon as it has read this far."""

    def respond(self, status: HTTPStatus, body: str, headers: Mapping[str, str], *, head_only: bool) -> None:
        """Answer the request with a page or a refusal, and hang up."""

    def turn_away(self, status: HTTPStatus, body: str) -> None:
        """Refuse and hang up without reading the request, which is what would cost."""

    def can_accept(self, request: Request) -> bool:
        """Whether the request is a valid opening of a connection for messages."""

    def accept(self, request: Request, headers: Mapping[str, str]) -> bool:
        """Open that connection, or else answer with what is wrong. Return whether it is open."""

    def start_receiving(self, receiver: Receiver) -> None:
        """After `accept`: pass messages to the receiver from now, beginning with any that came early."""

    def send(self, shared: bytes, own: bytes) -> None:
        """Send the two, joined, as one message."""

    def close(self, code: int, reason: str) -> None:
        """Say why, and hang up once the other end has, or soon in any case."""

    def abort(self) -> None:
        """Hang up at once."""


class Handler(Protocol):
    """Hears all that happens on one transport, apart from its messages."""

    def on_connected(self, transport: Transport) -> None: ...

    def on_request(self, request: Request) -> None:
        """The opening request has come. Answer it, now or later, with `respond` or `accept`."""

    def messages_per_second_max(self) -> int: ...

    def take_earned_messages(self) -> int:
        """How many the client may send on top of that rate. Each is given out once."""

    def on_violation(self, reason: str) -> None:
        """The client has broken a rule of ours, and should be closed with that reason."""

    def on_congestion(self, congested: bool) -> None:
        """The send buffer has gone over its limit, or back under it."""

    def on_closing(self, *, deliberate: bool, fault: Exception | None) -> None:
        """No more messages will come or go. `fault` is how the client broke the framing, if it did."""

    def on_lost(self) -> None:
        """The socket is gone. This is the last call."""


class Ticks(Protocol):
    """Lets a transport run any tick that is due, so that a crowd of busy sockets cannot hold one back."""

    @property
    def wake_ns(self) -> float:
        """Before then, `poll` has nothing to do."""

    def poll(self, now_ns: int) -> None: ...

    def after_read(self, receiver: Any, size_bytes: int) -> None:
        """That many bytes were read, and their messages passed to that receiver, if there is one yet."""
