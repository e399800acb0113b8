"""What the keyboard, mouse and gamepad are doing, as a plain value that any loop can make."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

from truetick.prediction.frame import Frame


@dataclass(frozen=True, kw_only=True)
class DeviceState:
    """The input devices as of one frame. Whoever runs the loop makes one for each frame.

    A key is a pygame constant such as `pygame.K_a`, or a name such as "key_w", "mouse_left" or "pad_a".
    """

    held: Set[int | str] = frozenset()  # The keys that are down now.
    pressed: Set[int | str] = frozenset()  # The keys that went down since the last frame.
    axes: Mapping[str, float] = field(default_factory=dict)  # The gamepad's sticks and triggers.
    mouse: tuple[float, float] = (0, 0)
    events: Sequence[Any] = ()  # pygame's events since the last frame.
    key_labels: Mapping[str, str] = field(default_factory=dict)  # What the layout has in each position.

    def attach(self, frame: Frame) -> Frame:
        """Return a copy of the frame through which a view can read these devices."""
        return replace(
            frame,
            mouse=self.mouse,
            pygame_events=self.events,
            _held=self.held,
            _pressed=self.pressed,
            _axes=self.axes,
            _key_labels=self.key_labels,
        )
