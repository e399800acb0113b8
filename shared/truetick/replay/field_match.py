"""Compares a replay with its recording field by field, which works even when the fields have changed."""

from truetick.rules.renames import under_new_names
from truetick.rules.schema import Schema
from truetick.simulation.hashing import HASH_BYTES
from truetick.simulation.simulation import digest_labels

_NAMED_MAX = 4  # Fields, in one message.


class FieldMatch:
    """Which of today's fields a recording holds. A digest has a byte for each, so those can be compared."""

    def __init__(self, recorded: Schema, today: Schema) -> None:
        recorded = under_new_names(recorded, today)
        recorded_labels = digest_labels(recorded)
        labels = digest_labels(today)
        self.added = [label for label in labels if label not in recorded_labels]
        self.dropped = [label for label in recorded_labels if label not in labels]
        # Each label that both have, and where its byte is in today's digest and in the recorded one.
        self._shared = {
            label: (HASH_BYTES + place, HASH_BYTES + recorded_labels.index(label))
            for place, label in enumerate(labels)
            if label in recorded_labels
        }
        if recorded.describe()["events"] != today.describe()["events"]:
            del self._shared["world.events"]

    def differing(self, digest: bytes, recorded: bytes) -> list[str]:
        """The labels that both have, and whose values differ. One time in 256, such a label is missed."""
        return [
            label
            for label, (place, recorded_place) in self._shared.items()
            if digest[place : place + 1] != recorded[recorded_place : recorded_place + 1]
        ]

    def describe(self) -> str | None:
        """Say what today's rules make up, and what they leave out. None if there is neither."""
        parts = []
        if self.added:
            parts.append(
                f"{listed(self.added)} is not in the recording, and starts from its default at a keyframe"
            )
        if self.dropped:
            parts.append(f"today's rules lack the recorded {listed(self.dropped)}")
        return "; ".join(parts) or None


def listed(labels: list[str]) -> str:
    text = ", ".join(labels[:_NAMED_MAX])
    if len(labels) > _NAMED_MAX:
        text += f" and {len(labels) - _NAMED_MAX} more"
    return text
