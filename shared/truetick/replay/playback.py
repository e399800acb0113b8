"""A playhead on a recording, and the frames that it gives a view: blended just as a live client's are."""

import math
from collections.abc import Callable

from truetick.prediction.frame import Frame, Settings, frame_dt
from truetick.prediction.scene import Scene
from truetick.recording.rerun import setup_for
from truetick.replay.moment import Moment
from truetick.replay.recording import Recording
from truetick.replay.reel import Reel
from truetick.simulation.sight import Sight
from truetick.world.blend import take, with_own
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.message import Event
from truetick.world.rewind import DELAY_STEPS_PER_TICK, delay_steps_max
from truetick.world.state import about
from truetick.world.store import positions
from truetick.world.world import World

RowsOf = Callable[[type[Entity]], Rows]


class Playback:
    truth: World  # The server's world at the playhead, as of the last frame.
    moment: Moment  # The last one up to the playhead, likewise.

    def __init__(self, recording: Recording, first: int, last: int) -> None:
        self.reel, self.first, self.last = Reel(recording), first, last
        self.tick, self.fraction = first, 0.0
        self.speed, self.paused = 1.0, False  # A negative speed plays backwards.
        self.player: int | None = None  # Whose view to show, while they are in the game.
        self.delay_seconds = 0.0  # How far behind that view is.
        reader, rules = recording._reader, self.reel.rules
        self._setup = setup_for(reader, rules) if rules else reader.header.setup
        self._scenes: dict[tuple[object, ...], Scene] = {}
        self._drawn: World | None = None
        self._drawn_before: World | None = None
        self._game = rules.game._create(self._setup.settings) if rules and rules.game._hides() else None
        # Events have been shown up to these ticks: the player's own, and the rest.
        self._shown: tuple[int, int] | None = None

    def go_to(self, tick: int) -> None:
        self.tick, self.fraction = min(max(tick, self.first), self.last), 0.0

    def advance(self, seconds: float) -> Frame:
        """Move on by that much real time. It pauses at either end."""
        rate = self._setup.tick_rate
        if not self.paused:
            self.fraction += seconds * self.speed * rate
            whole = math.floor(self.fraction + 1e-9)
            self.tick, self.fraction = self.tick + whole, max(0.0, self.fraction - whole)
            if self.tick < self.first or (self.tick >= self.last and self.speed > 0):
                self.paused = True
                self.go_to(self.tick)
        self._stay_on_the_reel()
        scene, rows = self._scene(self.tick, self.fraction, None)
        self.truth = world = scene.world(self.tick, rows)
        player = self.player if self.player in world.players else None
        seen_tick, self.delay_seconds = self.tick, 0.0
        if player is not None:
            seen_tick, world = self._seen_by(player, rows)
        self._drawn_before, self._drawn = self._drawn, world
        events = self._events(player, seen_tick)
        return Frame(
            world=world,
            player=player,
            settings=Settings(self._setup.settings),
            # While paused, a view's camera must still be able to follow a step.
            dt=frame_dt(seconds * (1 if self.paused else abs(self.speed))),
            time=(self.tick + self.fraction) / rate - self.delay_seconds,
            speed=0.0 if self.paused else self.speed,
            events=events or (),
            _previous=None if events is None else self._drawn_before,
        )

    def _stay_on_the_reel(self) -> None:
        """Jump a gap, and stop where the moments do."""
        before, after = self.reel.around(self.tick)
        interval = 1 if self.reel.exact else -(-self._setup.tick_rate // self._setup.snapshot_rate)
        if self.tick != before.tick and (after is None or not 0 < after.tick - before.tick <= interval):
            forward = after is not None and self._drawn is not None and self.tick > self.truth.tick
            before = after if forward and after else before
            self.tick, self.fraction = before.tick, 0.0
            self.paused |= after is None and self.speed > 0
        self.moment = before

    def _scene(self, tick: int, fraction: float, viewer: int | None) -> tuple[Scene, RowsOf]:
        before, after = self.reel.around(tick)
        if (scene := self._scenes.get(key := (before, after, viewer))) is None:
            setup = self._setup
            rate = setup.tick_rate if self.reel.exact else setup.snapshot_rate
            scene = Scene(self.reel.schema, setup.tick_rate, rate, viewer)
            scene.add(before._snapshot, ())
            if after is not None and after.tick - before.tick <= -(-setup.tick_rate // rate):
                scene.add(after._snapshot, ())
            self._scenes = {k: kept for k, kept in self._scenes.items() if k[-1] != viewer} | {key: scene}
        return scene, scene.rows_at(tick, fraction)

    def _seen_by(self, player: int, present: RowsOf) -> tuple[int, World]:
        """What the player predicts is in the present, and the rest as far behind as their view was."""
        rate = self._setup.tick_rate
        behind = min(max(self.moment._delays.get(player, 0), 0), delay_steps_max(rate)) / DELAY_STEPS_PER_TICK
        self.delay_seconds = behind / rate
        back = math.floor(self.fraction - behind)
        tick = self.tick + back
        scene, past = self._scene(tick, self.fraction - behind - back, player)

        in_sight = self._sight_of(player, tick)

        def rows(kind: type[Entity]) -> Rows:
            seen = present(kind) if kind._predicted == "all" else past(kind)
            if kind in in_sight:
                visible = (positions(in_sight[kind], seen["id"]) >= 0) | (seen["owner"] == player)
                seen = take(seen, visible.nonzero()[0])
            if kind._predicted == "owner":
                now = present(kind)
                seen = with_own(seen, take(now, (now["owner"] == player).nonzero()[0]), player, now["id"])
            return {name: seen[name] for name, field in kind._columns.items() if field.visible != "server"}

        world = scene.world(max(tick, 0), rows)
        world._state.players = {**world.players, **self.truth.players}
        return tick, world

    def _sight_of(self, player: int, tick: int) -> dict[type[Entity], Column]:
        """The ids that the player saw of each kind that is not seen whole, by today's `visible`."""
        if self._game is None:
            return {}
        snapshot = self.reel.around(tick)[0]._snapshot
        if player not in snapshot.players:  # They have only just joined.
            snapshot = self.moment._snapshot
        tables = [update.rows for update in snapshot.tables]
        seen = Sight(self._game, tables, snapshot.tick, self._setup.tick_rate, snapshot.players).of(player)
        return {self.reel.schema.entities[place]: tables[place]["id"][rows] for place, rows in seen.items()}

    def _reaches(self, player: int | None, to: tuple[int, ...] | None) -> bool:
        if to is None or player is None:
            return True
        if (entity := about(to)) is None:
            return player in to
        worlds = [self._drawn, self._drawn_before]
        return self._game is None or any(w.get(kind, entity) for w in worlds if w for kind in w.kinds)

    def _events(self, player: int | None, tick: int) -> list[Event] | None:
        """Those passed since the last frame, or None if the playhead jumped or went back."""
        shown, self._shown = self._shown, (self.tick, tick)
        if shown is None or not 0 <= self.tick - shown[0] <= self._setup.ticks(0.2 * max(1, self.speed)):
            return None
        self._shown = (self.tick, max(tick, shown[1]))
        return [
            event
            for moment in self.reel.between(shown[1], tick)
            for at, event, to in moment._happenings
            if shown[1] < at <= tick and self._reaches(player, to)
        ]
