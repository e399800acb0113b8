"""Recordings from Python: open one, seek, iterate, search, and get a field's history."""

from truetick.replay.history import History
from truetick.replay.marks import Mark
from truetick.replay.moment import Moment
from truetick.replay.recording import Recording

__all__ = ["History", "Mark", "Moment", "Recording"]
