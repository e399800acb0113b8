"""Keeps a warning that would come on every tick from filling the log."""

WARNING_EVERY_NS = 5 * 10**9


class WarningLimit:
    """Lets each sort of warning through now and then. Rooms share one, since an overload hits them all."""

    def __init__(self) -> None:
        self._next_ns: dict[str, int] = {}

    def allows(self, message: str, now_ns: int) -> bool:
        """`message` is the warning's format, without its values, so there are only a few."""
        if now_ns < self._next_ns.get(message, now_ns):
            return False
        self._next_ns[message] = now_ns + WARNING_EVERY_NS
        return True
