"""The part of the window that shows the game, with a caption that says truly what it is a picture of."""

from dataclasses import replace
from typing import Any, NamedTuple

import pygame

from truetick.prediction.frame import Frame
from truetick.replay.screens import describe_misprediction
from truetick_client.app.generic_view import has_place
from truetick_client.app.view import View, call_game
from truetick_client.viewer.inspector import Inspector
from truetick_client.viewer.renderer import ReplayRenderer
from truetick_client.viewer.style import (
    ACCENT,
    DIM,
    LINE_HEIGHT,
    PADDING,
    REAL,
    WARNING,
    WHITE,
    WRONG,
    TextPainter,
)

_CAPTION_HEIGHT = LINE_HEIGHT + 6
_RING_RADIUS = 22
_GAP = 4


class _Picture(NamedTuple):
    """One picture as it was last put on the screen."""

    view: View
    frame: Frame
    box: pygame.Rect


class Stage:
    """Draws the view at its own size, and scales that to fit.

    Where a player's own frames are shown, a second copy of the view draws the server's world beside them.
    """

    def __init__(
        self, box: pygame.Rect, renderer: ReplayRenderer, inspector: Inspector, text: TextPainter
    ) -> None:
        self.box = box
        self.shows_truth_beside = True
        self.canvas = pygame.Surface(renderer.view.size)  # The last frame, as the view drew it.
        self.banner = pygame.Rect(box.left, box.bottom - _CAPTION_HEIGHT, box.width, _CAPTION_HEIGHT)
        self.pictures: list[_Picture] = []
        self._renderer = renderer
        self._playback = renderer.playback
        self._inspector = inspector
        self._text = text
        self._truth_view: View | None = None
        self._truth_canvas = self.canvas.copy()

    def pick(self, place: tuple[int, int]) -> None:
        for picture in self.pictures:
            if picture.box.collidepoint(place):
                self._inspector.pick(picture.view, picture.frame, self._in_view(place, picture.box))

    def _in_view(self, place: tuple[int, int], box: pygame.Rect) -> tuple[float, float]:
        scale = self.canvas.width / box.width
        return (place[0] - box.left) * scale, (place[1] - box.top) * scale

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        playback = self._playback
        if self.pictures:
            frame = replace(frame, mouse=self._in_view(pygame.mouse.get_pos(), self.pictures[0].box))
        self._renderer.draw(self.canvas, frame)
        self.pictures = []
        screen.fill("black", self.box)
        area = self.box.copy()
        banner = self._banner_text(frame)
        if banner is not None:
            area.height -= _CAPTION_HEIGHT
            screen.set_clip(self.banner)
            self._text.write(screen, *banner, midleft=(self.banner.left + PADDING, self.banner.centery))

        # A view may take it for granted that its player is in the world.
        if playback.drawn is not None and self.shows_truth_beside and frame.player in playback.truth.players:
            area, truth_area = self._halves(area)
            truth = replace(
                frame, world=playback.truth, events=(), refusals=(), connected=True, _previous=None
            )
            view = self._started_truth_view()
            call_game("the view's draw", truth, view.draw, self._truth_canvas, truth)
            self._show(screen, self.canvas, self._renderer.view, frame, area, self.caption(frame))
            self._show(screen, self._truth_canvas, view, truth, truth_area, self.caption(None))
        else:
            self._show(screen, self.canvas, self._renderer.view, frame, area, self.caption(frame))
        screen.set_clip(None)

    def _started_truth_view(self) -> View:
        if self._truth_view is None:
            self._truth_view = self._renderer.another_view()
        return self._truth_view

    def _halves(self, area: pygame.Rect) -> tuple[pygame.Rect, pygame.Rect]:
        """Side by side, or one above the other if that makes the pictures larger."""
        beside = pygame.Rect(area.topleft, ((area.width - _GAP) // 2, area.height))
        above = pygame.Rect(area.topleft, (area.width, area.height // 2))
        if self._fitted(beside).width >= self._fitted(above).width:
            return beside, beside.move_to(right=area.right)
        return above, above.move_to(bottom=area.bottom)

    def _fitted(self, area: pygame.Rect) -> pygame.Rect:
        below_caption = pygame.Rect(
            area.left, area.top + _CAPTION_HEIGHT, area.width, area.height - _CAPTION_HEIGHT
        )
        box = self.canvas.get_rect().fit(below_caption)
        box.size = (max(1, box.width), max(1, box.height))
        return box

    def caption(self, frame: Frame | None) -> tuple[str, str]:
        """Say what a frame is, or with None what the server's world is. Also return a colour for that."""
        playback = self._playback
        if frame is None or frame.player is None:
            if playback.screens is None:
                return "today's rules on the recorded inputs: not what happened", WARNING
            return ("the server's world, rounded" if playback.moment.rounded else "the server's world"), WHITE
        entry = playback.truth.players.get(frame.player) or frame.world.players.get(frame.player)
        name = entry.name if entry else f"player {frame.player}"
        if playback.drawn is not None:
            return f"what {name}'s screen really showed", REAL
        caption = f"a reconstruction of {name}'s view, {playback.delay_seconds * 1000:.0f} ms behind"
        if playback.cache.rules is None:
            caption += ", hiding no entity"
        return f"{caption}: it has no wrong predictions, corrections or stalls", WARNING

    def _banner_text(self, frame: Frame) -> tuple[str, str] | None:
        playback = self._playback
        if frame.player is None or playback.screens is None:
            return None
        if playback.screen is None:
            if playback.screens.problem:
                return playback.screens.problem, WARNING
            return (
                "The real frames are there for 20 s before a player's F9. B goes to the next such bookmark.",
                DIM,
            )
        wrong = playback.screen.first_misprediction()
        if wrong is None:
            return "No field that `control` changes was predicted wrongly in these frames.", DIM
        return f"First wrong (click): {describe_misprediction(wrong)}", WRONG

    def _show(
        self,
        screen: pygame.Surface,
        canvas: pygame.Surface,
        view: View,
        frame: Frame,
        area: pygame.Rect,
        caption: tuple[str, str],
    ) -> None:
        box = self._fitted(area)
        self.pictures.append(_Picture(view, frame, box))
        screen.set_clip(area)
        self._text.write(screen, *caption, midleft=(area.left + PADDING, box.top - _CAPTION_HEIGHT // 2))
        screen.blit(pygame.transform.smoothscale(canvas, box.size), box)

        chosen = self._inspector.chosen
        if chosen is None or not has_place(chosen.kind):
            return
        entity: Any = frame.world.get(chosen.kind, chosen.id)
        if entity is not None:
            x, y = call_game("the view's to_screen", frame, view.to_screen, entity.x, entity.y)
            scale = box.width / canvas.width
            screen.set_clip(box)
            pygame.draw.circle(screen, ACCENT, (box.left + x * scale, box.top + y * scale), _RING_RADIUS, 2)
