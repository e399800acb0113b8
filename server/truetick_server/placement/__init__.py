"""Many servers behind one address. Redis says who has which room, and the shared volume has the last word."""

import importlib.util
import logging
import re
import socket
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from truetick.errors import TruetickError
from truetick_server.hosting.rooms import Rooms
from truetick_server.observing.metrics import Metrics
from truetick_server.options import Options

if TYPE_CHECKING:
    from truetick_server.placement.matchmaker import Usher

log = logging.getLogger("truetick")


async def join_cluster(options: Options, listening: str, rooms: Rooms, metrics: Metrics) -> "Usher":
    """Only this imports redis, which a single server does without."""
    if importlib.util.find_spec("redis") is None:
        raise TruetickError("--cluster needs the extra `cluster`. Run: pip install redis")
    from truetick_server.placement.directory import Directory
    from truetick_server.placement.matchmaker import Usher
    from truetick_server.placement.member import Member

    cluster, address = options.cluster, urlsplit(listening)
    assert cluster is not None
    host = re.sub(r"[^A-Za-z0-9_-]", "_", socket.gethostname().partition(".")[0])
    if options.access.behind_proxy:
        name, url = host, ""
    else:
        everywhere = address.hostname in ("0.0.0.0", "::")
        name = f"{host}-{address.port}"
        url = f"{address.scheme}://{socket.gethostname()}:{address.port}" if everywhere else listening
    directory = Directory(cluster.redis_url, rooms.recipe.rules.identity.name, cluster.node or name)
    member = Member(directory, (cluster.advertise or url).rstrip("/"), rooms, metrics)
    try:
        await member.enter()
    except BaseException:
        await member.leave()
        raise
    log.info(
        "node %s is one of %d in the cluster at %s", directory.name, len(member.nodes), directory.address
    )
    return Usher(member)
