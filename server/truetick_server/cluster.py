"""Makes a server a node of a cluster. Only a server with `--cluster` imports this, and with it redis."""

import logging
import re
import socket
from urllib.parse import urlsplit

from truetick.protocol.server.limits import Limits
from truetick_server.hosting.rooms import Rooms
from truetick_server.observing.metrics import Metrics
from truetick_server.options import Cluster
from truetick_server.placement.cluster_directory import ClusterDirectory
from truetick_server.placement.leases import Leases
from truetick_server.placement.member import Member

log = logging.getLogger("truetick")


async def join_cluster(
    cluster: Cluster,
    listening_url: str,
    rooms: Rooms,
    metrics: Metrics,
    limits: Limits,
    *,
    behind_proxy: bool,
) -> tuple[Member, ClusterDirectory]:
    name, url = _default_name_and_url(listening_url, behind_proxy=behind_proxy)
    leases = Leases(cluster.redis_url, rooms.recipe.rules.identity.name, cluster.node or name)
    member = Member(leases, (cluster.advertise or url).rstrip("/"), rooms, metrics, limits)
    try:
        await member.enter()
    except BaseException:
        await member.leave()
        raise
    log.info("node %s is one of %d in the cluster at %s", member.name, len(member.nodes), leases.address)
    return member, ClusterDirectory(member, leases, rooms)


def _default_name_and_url(listening_url: str, *, behind_proxy: bool) -> tuple[str, str]:
    """Behind a proxy a node has no address for clients, and the proxy finds it by its host's name."""
    host = re.sub(r"[^A-Za-z0-9_-]", "_", socket.gethostname().partition(".")[0])
    if behind_proxy:
        return host, ""
    address = urlsplit(listening_url)
    url = listening_url
    if address.hostname in ("0.0.0.0", "::"):  # Those mean every address, and no client can dial them.
        url = f"{address.scheme}://{socket.gethostname()}:{address.port}"
    return f"{host}-{address.port}", url
