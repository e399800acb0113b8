"""The way out of a view that has none of its own: hold Escape, or a gamepad's Back.

A tap would not do, since views use Escape themselves, as to close a chat box.
"""

import pygame

from truetick_client.app.device_state import DeviceState
from truetick_client.app.panels import LABEL_COLOR, PADDING, centred_panel

HOLD_NS = 10**9
_HINT_NS = 2 * 10**9
_FIRST_HINT_NS = 4 * 10**9
_BAR_HEIGHT = 4
_KEY_NAMES: dict[int | str, str] = {pygame.K_ESCAPE: "Esc", "pad_back": "Back"}


class WayOut:
    """Follows those keys, and draws the hint that tells of them."""

    def __init__(self) -> None:
        self.is_taken = False
        self._key_name = "Esc"
        self._pressed_ns: int | None = None  # None unless a key is held.
        self._hint_until_ns: int | None = None

    def start(self) -> None:
        self._font = pygame.font.Font(None, 22)

    def update(self, devices: DeviceState, now_ns: int, *, is_playing: bool) -> None:
        """Until the first snapshot there is no view to use the key, so a tap is enough."""
        if self._hint_until_ns is None:
            self._hint_until_ns = now_ns + _FIRST_HINT_NS
        for key, name in _KEY_NAMES.items():
            if key in devices.pressed:
                self.is_taken |= not is_playing
                self._key_name = name
                self._pressed_ns = now_ns
                self._hint_until_ns = now_ns + _HINT_NS
        if devices.held.isdisjoint(_KEY_NAMES):
            self._pressed_ns = None
        elif self._held_ns(now_ns) >= HOLD_NS:
            self.is_taken = True

    def _held_ns(self, now_ns: int) -> int:
        return 0 if self._pressed_ns is None else now_ns - self._pressed_ns

    def draw(self, screen: pygame.Surface, now_ns: int, *, is_connected: bool) -> None:
        if is_connected and now_ns >= (self._hint_until_ns or 0):
            return
        text = self._font.render(f"Hold {self._key_name} to leave", True, "white")
        bar = pygame.Surface((text.width, _BAR_HEIGHT))
        bar.fill(LABEL_COLOR)
        bar.fill("white", (0, 0, bar.width * self._held_ns(now_ns) // HOLD_NS, bar.height))
        panel = centred_panel([text, bar])
        screen.blit(panel, panel.get_rect(midbottom=(screen.width // 2, screen.height - PADDING)))
