"""The networks under which a client's address is counted, and how much of a server each may have."""

import ipaddress

# One IPv6 subscriber can use any address in a /64, and many are given a whole /56 or /48.
_IPV6_PREFIX_BITS = (64, 48)
_WIDE_SUFFIX = "/48"
_WIDE_SHARES = 4  # A /48 may also be a whole campus, so it is allowed more than one subscriber is.


def networks_of(address: str) -> tuple[str, ...]:
    """There are none for this machine, which has no limits by address."""
    try:
        ip = ipaddress.ip_address(address)
    except ValueError:
        return (address,)
    if isinstance(ip, ipaddress.IPv6Address) and not ip.is_loopback:
        if ip.ipv4_mapped is None:
            return tuple(f"{int(ip) >> (ip.max_prefixlen - bits):x}/{bits}" for bits in _IPV6_PREFIX_BITS)
        ip = ip.ipv4_mapped
    if ip.is_loopback:
        return ()
    return (str(ip),)


def allowance(network: str, share: int, total: int) -> int:
    """How many that network may have, if one address may have `share` of the server's `total`."""
    if not network.endswith(_WIDE_SUFFIX):
        return share
    halfway_to_all = (share + total) // 2
    return max(share, min(share * _WIDE_SHARES, halfway_to_all))
