"""Warns that a replay has met damage, or no longer gives what was recorded."""

import logging
from pathlib import Path

from truetick.recording.format import Header
from truetick.recording.reader import Damage
from truetick.recording.recorder import KEYFRAME_SECONDS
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

    def warn_of_no_rules(self, header: Header) -> None:
        rate = header.setup.snapshot_rate
        held = f"the stored snapshots, which are rounded, and come only {rate} times a second"
        if not header.snapshots:
            held = f"the keyframes, which come only every {KEYFRAME_SECONDS} s"
        advice = "For every tick exactly, use --game or --as-recorded"
        self.warn("no rules", f"with no rules, this reads {held}. {advice}")

    def warn_of_other_fields(self, change: str | None, *, may_be_a_rename: bool) -> None:
        advice = "--as-recorded runs the rules as they were"
        if may_be_a_rename:
            advice = f"If that is a rename, declare it with was=. Or {advice}"
        self.warn("fields", f"the fields have changed: {change}. {advice}")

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
