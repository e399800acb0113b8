"""The panels beside the game and below it: what each lists, and what a click on a row does."""

from bisect import bisect_right
from functools import partial
from operator import itemgetter

import pygame

from truetick.prediction.frame import Frame
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick.timing.clocks import Clock
from truetick_client.app.text_box import TextBox
from truetick_client.viewer.inspector import Inspector
from truetick_client.viewer.layout import Layout
from truetick_client.viewer.list_panel import ListPanel, Row, Rows
from truetick_client.viewer.player_rows import connection_facts, describe_input
from truetick_client.viewer.plot import Plot
from truetick_client.viewer.questions import Questions
from truetick_client.viewer.style import (
    ACCENT,
    DIM,
    PADDING,
    PANEL,
    TRACK,
    WARNING,
    WHITE,
    TextPainter,
    with_short_floats,
)
from truetick_client.viewer.surroundings import Surroundings
from truetick_client.viewer.value_rows import entity_rows, field_rows, place_among_entities

WORK_NS_PER_FRAME = 8_000_000  # For a question, and as much again for the ticks around the playhead.
EXPRESSION_CHARACTERS_MAX = 500
_NAME_CHARACTERS_MAX = 12
_CHARACTER_PIXELS = 8  # Of a digit, with a little to spare.


class Panels:
    """Draws every panel, and does a little of their slow work on each frame."""

    def __init__(
        self,
        recording: Recording,
        playback: Playback,
        inspector: Inspector,
        layout: Layout,
        text: TextPainter,
        clock: Clock,
    ) -> None:
        self.entities = ListPanel(layout.entities, text, names_width=84)
        self.fields = ListPanel(layout.fields, text, names_width=100)
        self.answer = ListPanel(layout.answer, text, names_width=0)
        self.events = ListPanel(layout.events, text, names_width=56)
        self.players = ListPanel(layout.players, text, names_width=100)
        self.lists = (self.entities, self.fields, self.answer, self.events, self.players)
        self.plot = Plot(layout.plot, text, playback)
        self.find_box = TextBox(EXPRESSION_CHARACTERS_MAX)
        self.expression = ""  # The last that was looked for.
        self.questions = Questions(recording, playback, inspector)
        self.is_working = True  # Whether the last frame left some work undone.
        self._playback = playback
        self._inspector = inspector
        self._near = Surroundings(recording, playback)
        self._find_area = layout.find
        self._text = text
        self._clock = clock

    def work(self) -> None:
        self.is_working = False
        for steps in (
            self.questions.steps(),
            self._near.steps(self._inspector.chosen, self._inspector.field),
        ):
            until_ns = self._clock.now_ns() + WORK_NS_PER_FRAME
            for _ in steps:
                if self._clock.now_ns() >= until_ns:
                    self.is_working = True
                    break

    def ask_why(self, field: str | None) -> None:
        """Choose that field of the chosen entity, and look for its last write."""
        chosen = self._inspector.chosen
        if chosen is not None and field is not None:
            self._playback.pause_at(self._playback.tick)
            self._inspector.choose(chosen, field)
            self.questions.ask_why(chosen, field)

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        self._draw_find_box(screen)
        self._draw_entities(screen)
        self._draw_fields(screen, frame)
        self._draw_answer(screen)
        self._draw_events(screen)
        self._draw_players(screen, frame.player)
        self.plot.draw(screen, self._near, self._inspector.chosen, self._inspector.field)

    def _draw_find_box(self, screen: pygame.Surface) -> None:
        area = self._find_area
        screen.fill(TRACK if self.find_box.is_open else PANEL, area)
        label = self._text.write(screen, "find", ACCENT, midleft=(area.left + PADDING, area.centery))
        box = pygame.Rect(
            label.right + PADDING, area.top, area.right - label.right - 2 * PADDING, area.height
        )
        if self.find_box.is_open:
            self.find_box.draw(screen, box, self._text.font, WHITE)
        else:
            hint = self.expression or "press F, and type such as Ship.hp < 0"
            self._text.write(screen, hint, DIM, midleft=box.midleft)

    def _draw_entities(self, screen: pygame.Surface) -> None:
        # The values are those of a whole tick, because a blend of two is a value that the game never had.
        world = self._playback.moment.world
        chosen = self._inspector.chosen
        rows = entity_rows(world, self._inspector)
        if chosen is not None:
            self.entities.follow(chosen, place_among_entities(world, chosen))
        self.entities.draw(screen, f"entities: {rows.length:,}", rows)

    def _draw_fields(self, screen: pygame.Surface, frame: Frame) -> None:
        chosen = self._inspector.chosen
        if chosen is None:
            self.fields.draw(
                screen, "fields", Rows.of([Row(None, "Click an entity, in the list or the game.", DIM)])
            )
            return
        moment = self._playback.moment
        title = f"{chosen.kind.__name__} {chosen.id}, on tick {moment.tick}"
        if moment.rounded:
            title += ", rounded"
        entity = moment.world.get(chosen.kind, chosen.id)
        rows = Rows.of([Row(None, "not alive on this tick", DIM)])
        if entity is not None:
            drawn = frame.world.get(chosen.kind, chosen.id) if self._playback.drawn else None
            field = self._inspector.field
            rows = field_rows(
                moment, entity, drawn, field, self.ask_why, self.fields.values_width // _CHARACTER_PIXELS
            )
            if field is not None:
                self.fields.follow(field, ("owner", *chosen.kind._fields).index(field))
        self.fields.draw(screen, title, rows)

    def _draw_answer(self, screen: pygame.Surface) -> None:
        rows = [
            Row(None, part, line.color, line.on_click)
            for line in self.questions.answer
            for part in self._text.wrap(line.text, self.answer.values_width)
        ]
        self.answer.follow(self.questions.title, 0)
        self.answer.draw(screen, self.questions.title, Rows.of(rows))

    def _draw_events(self, screen: pygame.Surface) -> None:
        playback = self._playback
        happenings = self._near.happenings()

        def row_at(index: int) -> Row:
            tick, text = happenings[index]
            color = WHITE if tick <= playback.tick else DIM
            return Row(
                str(tick),
                with_short_floats(text),
                color,
                partial(playback.pause_at, tick),
                tick == playback.tick,
            )

        passed = bisect_right(happenings, playback.tick, key=itemgetter(0))
        self.events.follow((playback.tick, passed, len(happenings)), min(passed, len(happenings) - 1))
        self.events.draw(screen, "events and commands nearby", Rows(len(happenings), row_at))

    def _draw_players(self, screen: pygame.Surface, seen_as: int | None) -> None:
        playback = self._playback
        players = playback.truth.players
        if seen_as not in players:
            seen_as = None
        # The player whose view is shown comes first, with their connection.
        order = sorted(players, key=lambda player: (player != seen_as, player))

        def row_of(player: int) -> Row:
            name = f"{player} {players[player].name[:_NAME_CHARACTERS_MAX]}"
            on_click = partial(setattr, playback, "player", None if player == seen_as else player)
            return Row(name, describe_input(playback, player), WHITE, on_click, player == seen_as)

        top = []
        if seen_as is not None:
            top.append(row_of(order.pop(0)))
            for name, text, is_bad in connection_facts(playback, seen_as):
                top.append(Row(f"  {name}", text, WARNING if is_bad else WHITE))
        rows = Rows.joined([Rows.of(top), Rows(len(order), lambda index: row_of(order[index]))])
        self.players.draw(screen, "players and their inputs", rows)
