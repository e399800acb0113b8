"""Checks that a node that is starting has the same folder, Redis and proxy as those that are running.

Every node counts its beats both in Redis and in the folder (see beat_counts.py), and two mistakes show there:

- A node is in Redis, but its count in our folder is missing or behind. It records to another folder, even
  if ours is a copy of that one.
- A count is rising in our folder, but its node is not in Redis. It belongs to another cluster, which would
  see no owner for our rooms and take them over.
"""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

from truetick.errors import TruetickError
from truetick_server.placement.beat_counts import BeatCounts
from truetick_server.placement.directory import Node
from truetick_server.placement.leases import BEAT_SECONDS, Leases

# How far a count must rise to show that its node uses another Redis. One beat is no proof, since it may have
# been under way when our Redis was emptied.
_FOREIGN_BEATS = 2
_WATCH_SECONDS = (_FOREIGN_BEATS + 0.5) * BEAT_SECONDS
_POLL_SECONDS = BEAT_SECONDS / 5


async def check_same_cluster(leases: Leases, beat_counts: BeatCounts, folder: Path, *, proxied: bool) -> None:
    """Raise TruetickError if this node is set up differently from the running ones.

    It returns at once if Redis and the folder agree. If not, it watches for a few beats, to tell a mistake
    from a slow volume or from a file that a dead node left. It deletes such files.
    """
    began_seconds = time.monotonic()
    first_counts = beat_counts.counts()
    while True:
        # Nodes go on beating meanwhile. So each check below uses the counts from whichever side of the
        # survey cannot blame a node that belongs.
        counts_before = beat_counts.counts()
        nodes = await leases.survey()
        counts_after = beat_counts.counts()
        watched_enough = time.monotonic() - began_seconds > _WATCH_SECONDS

        _check_proxy(nodes, proxied=proxied)

        not_in_folder = [node for node in nodes if counts_after.get(node.token, 0) < node.beats]
        if not_in_folder and watched_enough:
            name = not_in_folder[0].name
            raise TruetickError(
                f"{folder} is not the folder that node {name} records to. Nodes must share one"
            )

        tokens_in_folder = first_counts.keys() & counts_before.keys()
        not_in_redis = tokens_in_folder - {node.token for node in nodes}
        for token in not_in_redis:
            if counts_before[token] >= first_counts[token] + _FOREIGN_BEATS:
                raise TruetickError(
                    f"a node that records to {folder} is not in the Redis database at {leases.address}. "
                    "Nodes that share a folder must have the same --cluster"
                )

        all_agree = not not_in_folder and not not_in_redis
        if all_agree or watched_enough:
            beat_counts.forget(*not_in_redis)
            return
        await asyncio.sleep(_POLL_SECONDS)


def _check_proxy(nodes: Sequence[Node], *, proxied: bool) -> None:
    for node in nodes:
        node_is_proxied = not node.url  # Behind a proxy, a node has no address of its own to give clients.
        if node_is_proxied != proxied:
            raise TruetickError(
                f"node {node.name} differs in --behind-proxy, which all nodes or none must have"
            )
