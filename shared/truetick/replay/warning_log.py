"""Warns that a replay has met damage, or no longer gives what was recorded."""

import logging
from pathlib import Path

from truetick.recording.reader import Damage
from truetick.recording.summary import LISTED_MAX
from truetick.text import printable

log = logging.getLogger("truetick")


class WarningLog:
    """The warnings about one open recording.

    A tool may run the same ticks many times, as the viewer does when it plays backwards. So each warning has
    a topic, which may be any hashable value, and only the first on a topic is logged.
    """

    def __init__(self, path: Path) -> None:
        self.lost: list[tuple[int, int]] = []  # The first and last tick of each range that was passed over.
        self.topics: set[object] = set()  # Those that have had their warning.
        self._path = path

    def warn(self, topic: object, message: str) -> None:
        if topic not in self.topics:
            self.topics.add(topic)
            log.warning("%s", printable(message))

    def warn_of_losses(self, gaps: list[tuple[int, int]], damage: list[Damage]) -> None:
        """Name each range of corrupt bytes, and each range of ticks that cannot be run."""
        for corrupt in damage:
            message = f"{self._path} is damaged: bytes {corrupt.start} to {corrupt.end} are corrupt"
            self.warn(("bytes", corrupt.start), message)
        for first, last in gaps:
            topic = ("ticks", first)
            if topic not in self.topics and len(self.lost) < LISTED_MAX:
                self.lost.append((first, last))
            self.warn(topic, f"ticks {first} to {last} of {self._path} are lost")
