"""The real server and clients, joined in memory on a virtual clock. A seed fixes the whole run."""

from truetick.checking.check import check
from truetick.protocol.network import Network
from truetick.testing.client import RigClient
from truetick.testing.rig import Rig

__all__ = ["Network", "Rig", "RigClient", "check"]
