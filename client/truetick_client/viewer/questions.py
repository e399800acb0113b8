"""The viewer's `why` and `find`. Each runs a few ticks on every frame, so that the window stays alive."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from truetick.cli.trace import describe_change, describe_write
from truetick.errors import GameCrash, TruetickError
from truetick.replay import Moment, Recording
from truetick.replay.last_write import FoundWrites, WriteSearch
from truetick.replay.moment import kind_named
from truetick.replay.playback import Playback
from truetick.replay.watch import FieldWatch
from truetick_client.viewer.inspector import ChosenEntity, Inspector
from truetick_client.viewer.style import ACCENT, DIM, WARNING, WHITE, with_short_floats


class Line(NamedTuple):
    """One paragraph of an answer."""

    text: str
    color: str = WHITE
    on_click: Callable[[], object] | None = None


class Questions:
    """The last question that the user asked, and its answer so far. A new one takes the place of the last."""

    def __init__(self, recording: Recording, playback: Playback, inspector: Inspector) -> None:
        self.title = "why"
        self.answer = [Line("Click a field, for the line that changed it.", DIM)]
        self._recording = recording
        self._playback = playback
        self._inspector = inspector
        self._work: Iterator[None] = iter(())

    def steps(self) -> Iterator[None]:
        """Work on the question, a tick at a time. The caller may stop, and call this again later."""
        try:
            # `yield from` would close the work for good when the caller stops.
            for _ in self._work:
                yield
        except (TruetickError, GameCrash) as error:
            self.answer = [Line(str(error), WARNING)]

    def cancel(self) -> None:
        self._work = iter(())
        self.answer = []

    def ask_why(self, entity: ChosenEntity, field: str) -> None:
        label = f"{entity.kind.__name__}.{field}"
        tick = self._playback.moment.tick
        self.title = f"why {label} of {entity.id} is so on tick {tick}"
        self.answer = [Line("looking back", DIM)]
        self._work = self._why(label, entity.id, tick)

    def _why(self, label: str, entity_id: int, tick: int) -> Iterator[None]:
        search = WriteSearch(self._recording, FieldWatch(self._recording, label, entity_id, None), tick)
        for reached in search.steps():
            self.answer = [Line(f"looking back, at tick {reached}", DIM)]
            yield
        self.answer = self._lines_of(search.found)
        if self._playback.moment.rounded:
            self.answer.insert(
                0, Line("This is by today's rules, which do not reproduce this tick.", WARNING)
            )

    def _lines_of(self, found: FoundWrites) -> list[Line]:
        write = found.last
        change = f"{describe_change(write)} in {write.hook}" if write.stack else describe_write(write)
        lines = [Line(f"tick {found.tick}: {change}", WHITE, partial(self._playback.pause_at, found.tick))]
        for call in reversed(write.stack):
            lines.append(Line(f"{Path(call.file).name}:{call.line}, in {call.function}", ACCENT))
            lines.append(Line(call.source))
            lines += [
                Line(with_short_floats(f"{name} = {value}"), DIM) for name, value in call.locals.items()
            ]
        return lines

    def ask_find(self, expression: str) -> None:
        self.title = f"find {expression}"
        self.answer = [Line("looking", DIM)]
        self._work = self._find(expression)

    def _find(self, expression: str) -> Iterator[None]:
        """Look from the playhead to the end, and then from the start."""
        playback = self._playback
        if playback.cache.rules is None and self._recording._loaded is not None:
            raise TruetickError("the recorded values do not fit today's rules: use --as-recorded")
        condition = self._recording._condition(expression)
        was_rounded = False
        for first, last in ((playback.tick + 1, playback.last), (playback.first, playback.tick)):
            before = None
            for moment in playback.source.moments_from(playback.source.start_before(first - 1)):
                if moment.tick > last:
                    break
                was_rounded |= moment.rounded
                if moment.tick >= first and condition.holds(moment, before or moment):
                    self._show_found(moment, condition.kind, condition.ids)
                    return
                before = moment
                self.answer = [Line(f"looking, at tick {moment.tick}", DIM)]
                yield
        condition.check_ever_evaluated()
        self.answer = [Line(f"It never holds, from tick {playback.first} to {playback.last}.")]
        if was_rounded:
            self.answer.append(
                Line("Some ticks were skipped or rounded: the rules do not reproduce them.", WARNING)
            )
        if condition.errors:
            self.answer.append(Line(f"{condition.first_error}. That counts as false.", WARNING))

    def _show_found(self, moment: Moment, kind_name: str | None, ids: list[int]) -> None:
        self._playback.pause_at(moment.tick)
        self.answer = [Line(f"It holds on tick {moment.tick}. F3 finds the next.")]
        if kind_name is not None and ids:
            self._inspector.choose(ChosenEntity(kind_named(moment.world.kinds, kind_name), ids[0]))
