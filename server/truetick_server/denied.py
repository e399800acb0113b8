"""Why a request is not granted. Any part of the server may say so, and `http` turns it into a response."""

from http import HTTPStatus

from truetick.protocol.messages import PARKED_TEXT


class Denied(Exception):
    """The request gets this status, with the text as its body. `reason` is its label in the metrics."""

    def __init__(self, status: HTTPStatus, reason: str, text: str) -> None:
        super().__init__(text)
        self.status = status
        self.reason = reason


class Elsewhere(Denied):
    """Another node has the room. `place` is its `?node=NAME`, after its address if it has one."""

    def __init__(self, node: str, place: str) -> None:
        super().__init__(HTTPStatus.TEMPORARY_REDIRECT, "elsewhere", f"the room is on node {node}")
        self.place = place


class RoomIsParked(Denied):
    """Every client takes this status for a passing fault, so one that had a seat keeps redialling."""

    def __init__(self) -> None:
        super().__init__(HTTPStatus.SERVICE_UNAVAILABLE, "parked", PARKED_TEXT)
