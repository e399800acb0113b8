"""The panel that tells a player what their friends need in order to join: a code, or addresses."""

from collections.abc import Sequence, Set

import pygame

from truetick.prediction.frame import Frame
from truetick_client.app.panels import LABEL_COLOR, PADDING, centred_panel

ADDRESSES_SHOWN_MAX = 4  # Over: the least useful are left out.
SHOWN_NS = 20 * 10**9  # After a friend has come. It would otherwise cover a part of the game for good.
_TOGGLES = frozenset({pygame.K_F10, "pad_back"})


class Invitation:
    """Draws that panel at the right edge, since games keep their own panels in the corners.

    It shows while the player is alone, and for a while after each friend comes, until the player hides it
    or shows it themselves.
    """

    def __init__(self, addresses: Sequence[str]) -> None:
        self.is_shown = True
        self._addresses = addresses[:ADDRESSES_SHOWN_MAX]
        self._was_toggled = False
        self._player_count = 0
        self._shown_until_ns = 0

    def start(self) -> None:
        self._label_font = pygame.Font(None, 20)
        self._address_font = pygame.Font(None, 26)
        self._code_font = pygame.Font(None, 36)

    def has_something_to_tell(self, frame: Frame) -> bool:
        return frame.code is not None or bool(self._addresses)

    def update(self, frame: Frame, pressed: Set[int | str], now_ns: int) -> None:
        if not _TOGGLES.isdisjoint(pressed):
            self.is_shown = not self.is_shown
            self._was_toggled = True
        if self._was_toggled or not self.has_something_to_tell(frame):
            return
        player_count = len(frame.world.players)
        if player_count > self._player_count:
            self._shown_until_ns = now_ns + SHOWN_NS
        self._player_count = player_count
        self.is_shown = player_count <= 1 or now_ns < self._shown_until_ns

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        if not self.is_shown or not self.has_something_to_tell(frame):
            return
        if frame.code is not None:
            label = "Room code"
            lines = [self._code_font.render(frame.code, True, "white")]
        else:
            label = "Friends join at"
            lines = [self._address_font.render(address, True, "white") for address in self._addresses]
        heading = self._label_font.render(label, True, LABEL_COLOR)
        hint = self._label_font.render("F10 hides or shows", True, LABEL_COLOR)
        panel = centred_panel([heading, *lines, hint])
        screen.blit(panel, panel.get_rect(midright=(screen.width - PADDING, screen.height // 2)))
