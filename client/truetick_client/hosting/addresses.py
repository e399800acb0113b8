"""The addresses at which others can reach a server on this machine. Nothing here uses the network."""

import ipaddress
import socket
from collections.abc import Iterable

import psutil

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

# The interfaces of containers and virtual machines have private addresses that no other machine can reach.
_INTERNAL_NAMES = ("br-", "bridge", "docker", "lxc", "lxd", "podman", "vboxnet", "veth", "virbr", "vmnet")
_INTERNAL_WORDS = ("virtualbox", "vmware")
_HOME_NETWORKS = [ipaddress.ip_network(text) for text in ("192.168.0.0/16", "10.0.0.0/8", "172.16.0.0/12")]


def addresses_of(listening_on: str, port: int) -> list[str]:
    """Return what a friend would type to join, with the most useful first."""
    bound = ipaddress.ip_address(listening_on)
    addresses = [bound]
    if bound.is_unspecified:
        interfaces = [(name, address) for name, address in _interfaces() if address.version == bound.version]
        addresses = _most_useful_first(interfaces) or [_loopback_like(bound)]
    return [_with_port(address, port) for address in addresses]


def own_url(listening_on: str, port: int) -> str:
    """Return where this machine reaches the server. Windows cannot dial 0.0.0.0."""
    bound = ipaddress.ip_address(listening_on)
    return f"ws://{_with_port(_loopback_like(bound) if bound.is_unspecified else bound, port)}"


def _interfaces() -> list[tuple[str, Address]]:
    """Each address of each interface that is up, with the interface's name."""
    down = {name for name, state in psutil.net_if_stats().items() if not state.isup}
    return [
        (name, ipaddress.ip_address(entry.address))
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name not in down and entry.family in (socket.AF_INET, socket.AF_INET6)
    ]


def _most_useful_first(interfaces: Iterable[tuple[str, Address]]) -> list[Address]:
    # A link-local IPv6 address works only with the name of an interface on the friend's machine.
    usable = [
        (name.lower(), address)
        for name, address in interfaces
        if not address.is_loopback and not (address.version == 6 and address.is_link_local)
    ]
    usable.sort(key=lambda interface: _rank(*interface))
    return list(dict.fromkeys(address for _, address in usable))


def _rank(name: str, address: Address) -> tuple[bool, bool, list[bool]]:
    is_internal = name.startswith(_INTERNAL_NAMES) or any(word in name for word in _INTERNAL_WORDS)
    return is_internal, address.is_link_local, [address not in network for network in _HOME_NETWORKS]


def _loopback_like(address: Address) -> Address:
    return ipaddress.ip_address("127.0.0.1" if address.version == 4 else "::1")


def _with_port(address: Address, port: int) -> str:
    return f"{address}:{port}" if address.version == 4 else f"[{address}]:{port}"
