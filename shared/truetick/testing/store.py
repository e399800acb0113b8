"""Stands in for the store of saved progress in a rig, which has no database."""

from collections import deque

from truetick.protocol.server.holdings import Claim, History, Save, StoreRequest
from truetick.protocol.server.ledger import Ledger
from truetick.protocol.server.limits import Limits
from truetick.simulation.stored_values import Stored


class RigStore:
    """Keeps each account's values in memory, for one room. It is never down, and never refuses."""

    def __init__(self, limits: Limits) -> None:
        self.accounts: dict[str, Stored] = {}  # By id.
        self._requests: deque[StoreRequest] = deque()
        self.ledger = Ledger(self._requests.append, History(1, 0), limits.unsaved_events_max)

    def answer(self) -> None:
        """Do all that the room has asked. Call it after each thing that the room does."""
        while self._requests:
            match self._requests.popleft():
                case Claim(account):
                    self.ledger.claimed(account.id, self.accounts.get(account.id, {}))
                case Save(changes=changes):
                    for account_id, change in changes.items():
                        if change.stored is not None:
                            self.accounts[account_id] = change.stored
                    self.ledger.saved()
