"""Two network namespaces of our own, joined by a link that really delays and loses packets.

It needs root on Linux, and Debian's iproute2, nftables, vde2 and vde-wirefilter. The namespaces have no name
and no way out. They go with their last process, and each process dies with ours, so nothing is left behind.
"""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.benchmarks.measuring import PIPES
from tests.processes import started, wait_until

PROGRAMS = ("unshare", "nsenter", "setpriv", "ip", "nft", "vde_plug", "wirefilter")
DIES_WITH_US = ["setpriv", "--pdeathsig=KILL"]
DEVICE = "wire"


def require():
    missing = [program for program in PROGRAMS if not shutil.which(program)]
    if missing:
        raise SystemExit(f"this needs Linux, and these programs: {', '.join(missing)}")
    if os.geteuid() != 0:
        raise SystemExit("this needs root, to make network namespaces")


class Namespace:
    """One end of the link. `enter` goes before a command that is to run there."""

    def __init__(self, stack, address):
        holder = stack.enter_context(
            started([*DIES_WITH_US, "unshare", "--net", "sh", "-c", "echo made; exec cat"], **PIPES)
        )
        # Until the holder is in its namespace, a command that entered it would change this machine's network.
        if holder.stdout.readline() != "made\n":
            raise SystemExit("could not make a network namespace")
        self.address = address
        self.enter = [*DIES_WITH_US, "nsenter", f"--target={holder.pid}", "--net"]
        self._devices = Path(f"/proc/{holder.pid}/net/dev")

    def run(self, command):
        subprocess.run([*self.enter, *command.split()], check=True, timeout=20)

    def sent(self):
        """The bytes and packets that have left so far, with their headers. None before the link is there."""
        for line in self._devices.read_text().splitlines():
            name, _, counts = line.partition(":")
            if name.strip() == DEVICE:
                return [int(count) for count in counts.split()[8:10]]
        return None

    def connect(self, other, loss):
        wait_until(self.sent)
        self.run(f"ip link set {DEVICE} addrgenmode none")  # Or IPv6 would add packets of its own.
        self.run(f"ip address add {self.address}/32 dev {DEVICE}")
        self.run(f"ip link set {DEVICE} up")
        self.run(f"ip route add {other.address} dev {DEVICE} congctl cubic")
        # Packets are dropped as they come in. Dropped on the way out, the sender's kernel would know at once.
        self.run("nft add table ip lossy")
        self.run("nft add chain ip lossy input { type filter hook input priority 0 ; }")
        self.run(f"nft add rule ip lossy input numgen random mod 10000 < {round(loss * 10_000)} drop")


@contextmanager
def lossy_link(round_trip, loss):
    """Gives both ends. `loss` is the fraction of packets lost each way, and `round_trip` is in seconds."""
    with ExitStack() as stack:
        ends = [Namespace(stack, "192.0.2.1"), Namespace(stack, "192.0.2.2")]
        plugs = [
            stack.enter_context(started([*end.enter, "vde_plug", f"tap://{DEVICE}"], **PIPES)) for end in ends
        ]
        delay = [*DIES_WITH_US, "wirefilter", "-d", round(round_trip * 1000 / 2)]
        for source, sink in (plugs, plugs[::-1]):
            stack.enter_context(
                started(delay, stdin=source.stdout, stdout=sink.stdin, stderr=subprocess.DEVNULL)
            )
        for end, other in (ends, ends[::-1]):
            end.connect(other, loss)
        yield ends
