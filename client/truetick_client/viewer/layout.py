"""Where each part of the viewer's window is. The panels stand beside the game and below it, never on it."""

from dataclasses import dataclass
from typing import Self

from pygame import Rect

from truetick_client.viewer.status_bar import BAR_HEIGHT

SIZE_MIN = (1024, 576)
SIZE_HEADLESS = (1280, 720)
SIZE_MAX = (1920, 1080)  # On a larger screen it is scaled up, so that the text does not get tiny.
_GAP = 4
_FIND_HEIGHT = 28


@dataclass(frozen=True)
class Layout:
    """The boxes of one size of window.

    stage                | find
                         | entities
    plot                 | fields
    events  | players    | answer
    status bar
    """

    stage: Rect
    plot: Rect
    events: Rect
    players: Rect
    find: Rect
    entities: Rect
    fields: Rect
    answer: Rect
    status_bar: Rect

    @classmethod
    def of(cls, size: tuple[int, int]) -> Self:
        width, height = size
        top = Rect(0, 0, width, height - BAR_HEIGHT)
        left, right = _side_by_side(top, 0.7)
        stage, under_stage = _stacked(left, 0.6)
        plot, under_plot = _stacked(under_stage, 0.42)
        events, players = _side_by_side(under_plot, 0.42)
        find, under_find = _stacked(right, _FIND_HEIGHT / right.height)
        entities, under_entities = _stacked(under_find, 0.22)
        fields, answer = _stacked(under_entities, 0.52)
        status_bar = Rect(0, top.bottom, width, BAR_HEIGHT)
        return cls(stage, plot, events, players, find, entities, fields, answer, status_bar)


def _side_by_side(box: Rect, share: float) -> tuple[Rect, Rect]:
    first = Rect(box.topleft, (round(box.width * share), box.height))
    return first, Rect(first.right + _GAP, box.top, box.width - first.width - _GAP, box.height)


def _stacked(box: Rect, share: float) -> tuple[Rect, Rect]:
    first = Rect(box.topleft, (box.width, round(box.height * share)))
    return first, Rect(box.left, first.bottom + _GAP, box.width, box.height - first.height - _GAP)
