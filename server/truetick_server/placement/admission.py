"""Whether a node that is starting has the same folder, Redis and proxy as those that are running."""

import asyncio
import time
from pathlib import Path

from truetick.errors import TruetickError
from truetick_server.placement.directory import BEAT_SECONDS, Directory
from truetick_server.placement.presence import Presence

_STRANGER_BEATS = 2  # One may have been under way when Redis was emptied.
_WATCH_SECONDS = (_STRANGER_BEATS + 0.5) * BEAT_SECONDS
_POLL_SECONDS = BEAT_SECONDS / 5


async def check_belonging(directory: Directory, presence: Presence, folder: Path, *, proxied: bool) -> None:
    """It takes a moment only if a node has died, or something is wrong."""
    began, first = time.monotonic(), presence.counts()
    while True:
        before, nodes, counts = presence.counts(), await directory.survey(), presence.counts()
        waited = time.monotonic() - began
        if other := next((node for node in nodes if proxied == bool(node.url)), None):
            raise TruetickError(
                f"node {other.name} differs in --behind-proxy, which all nodes or none must have"
            )
        absent = [node for node in nodes if counts.get(node.token, 0) < node.beats]
        if absent and waited > _WATCH_SECONDS:
            raise TruetickError(
                f"{folder} is not the folder that node {absent[0].name} records to. Nodes must share one"
            )
        strangers = (first.keys() & before.keys()) - {node.token for node in nodes}
        if any(before[token] >= first[token] + _STRANGER_BEATS for token in strangers):
            raise TruetickError(
                f"a node that records to {folder} is not in the Redis database at {directory.address}. "
                "Nodes that share a folder must have the same --cluster"
            )
        if not absent and (not strangers or waited > _WATCH_SECONDS):
            return presence.forget(*strangers)
        await asyncio.sleep(_POLL_SECONDS)
