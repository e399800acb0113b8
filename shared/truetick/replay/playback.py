"""A playhead on a recording, and the frames that it gives a view: blended just as a live client's are."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from truetick.prediction.frame import Frame, Settings, events_in, frame_dt
from truetick.prediction.riding import Changes, Riding
from truetick.prediction.scene import Scene
from truetick.recording.rerun import setup_for
from truetick.replay.moment import Moment
from truetick.replay.moment_cache import MomentCache
from truetick.replay.moment_sources import AsItHappened, MomentSource, Rerun
from truetick.replay.recording import Recording
from truetick.replay.redrawing import DrawnFrame
from truetick.replay.screens import Screen, Screens
from truetick.rules.game import Game
from truetick.simulation.sight import Sight
from truetick.world.blend import with_own
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.keywords import is_server_only
from truetick.world.message import Event
from truetick.world.rewind import DELAY_STEPS_PER_TICK, delay_steps_max
from truetick.world.riding import Picture, kept, predicted_ids
from truetick.world.rows import positions, take
from truetick.world.state import subject_of
from truetick.world.timer_field import run_on
from truetick.world.world import World

RowsOf = Callable[[type[Entity]], Rows]

_ROUNDING_TICKS = 1e-9  # A sum of fractions that falls this little short of a tick has reached it.
_JUMP_SECONDS = 0.2  # At normal speed, a playhead that moves further than this in one frame has jumped.


class _KeptScene(NamedTuple):
    """A scene and the two moments that it was made from. It serves while the playhead is between them."""

    before: Moment
    after: Moment | None
    scene: Scene


class _Shown(NamedTuple):
    """How far the last frame got."""

    playhead_tick: int
    events_tick: int  # Events have been shown up to this tick. In a player's view it lags the playhead.


class Playback:
    """A playhead between ticks `first` and `last` of a recording.

    The viewer sets `speed`, `paused` and `player` as it likes, and calls `advance` for each frame. A frame
    shows the server's world. If a `player` is chosen, it shows the frame that their client drew, where a
    bookmark brought that. Elsewhere it is a reconstruction of what their client would have had: other
    entities a little in the past, and nothing that was hidden from them.
    """

    truth: World  # The server's world at the playhead, as of the last frame.
    moment: Moment  # The last moment up to the playhead, as of the last frame.

    def __init__(self, recording: Recording, first: int, last: int, *, rerun_from: int | None = None) -> None:
        """With `rerun_from`, it shows what today's rules make of the inputs from that tick on."""
        self.source: MomentSource
        self.screens: Screens | None = None
        if rerun_from is None:
            self.source = AsItHappened(recording)
            self.screens = Screens(recording)
        else:
            self.source = Rerun(recording, rerun_from)
            # So that `why` asks the same run, and not one from a recorded keyframe.
            _, recording._fixed_start = recording._reader.cold_keyframe_before(rerun_from)
        self.cache = MomentCache(recording, self.source, first)
        self.screen: Screen | None = None  # If the last frame was one that the player's client really drew.
        self.drawn: DrawnFrame | None = None  # That frame.
        self.first = first
        self.last = last
        self.tick = first
        self.fraction = 0.0  # How far the playhead is from `tick` to the next, from 0 to 1.
        self.speed = 1.0  # A negative speed plays backwards.
        self.paused = False
        self.player: int | None = None  # Whose view to show, while they are in the game.
        self.delay_seconds = 0.0  # How far behind that view is.

        rules = self.cache.rules
        self._setup = recording._reader.header.setup
        self._game: Game | None = None  # Only a game that hides things is needed, to ask who sees what.
        if rules is not None:
            self._setup = setup_for(recording._reader, rules)
            if rules.game._hides():
                self._game = rules.game._create(self._setup.settings)

        self._moment_rate = self._setup.snapshot_rate
        # Two moments that are further apart than this have a gap between them, where ticks were lost.
        self._moment_interval_ticks = math.ceil(self._setup.tick_rate / self._moment_rate)
        self._scenes: dict[int | None, _KeptScene] = {}  # By player, with None for the server's world.
        self._drawn: World | None = None  # The world of the last frame.
        self._drawn_before: World | None = None  # The world of the frame before that.
        self._shown: _Shown | None = None
        self._screen_index = 0  # Of `drawn`, among the frames of `screen`.
        self._riding = Riding(self.cache.schema.entities, self._setup.tick_rate)
        self._riding_player: int | None = None  # Whose view the last frame was.

    def go_to(self, tick: int) -> None:
        """Put the playhead on that tick, or on the nearer end if the tick is out of range."""
        self.tick = min(max(tick, self.first), self.last)
        self.fraction = 0.0

    def pause_at(self, tick: int) -> None:
        self.paused = True
        self.go_to(tick)

    def advance(self, seconds: float) -> Frame:
        """Move on by that much real time, and return the frame to draw. It pauses at either end."""
        if not self.paused:
            self._move_playhead(seconds)
        self._skip_gap()
        scene, rows = self._scene(self.tick, self.fraction, None)
        self.truth = scene.world(self.tick, rows)

        player = self.player if self.player in self.truth.players else None
        if player != self._riding_player or self._ticks_moved() > self._jump_ticks(abs(self.speed)):
            self._riding.forget()
        self._riding_player = player
        # A client is ahead of the server, so its last frames are of ticks on which it has left already.
        real_frame = self._real_frame(self.player)
        if real_frame is not None:
            return replace(real_frame, **self._pace(seconds, real_frame.speed))
        if player is None:
            self.delay_seconds = 0.0
            seen_tick = self.tick
            world = self.truth
        else:
            seen_tick, world = self._seen_by(player, scene, rows)
        self._drawn_before = self._drawn
        self._drawn = world

        events = self._events(player, seen_tick)
        jumped = events is None
        return Frame(
            world=world,
            player=player,
            settings=Settings(self._setup.settings),
            time=(self.tick + self.fraction) / self._setup.tick_rate - self.delay_seconds,
            events=events_in(world, events, {}) if events else (),
            _previous=None if jumped else self._drawn_before,
            **self._pace(seconds, 1.0),
        )

    def _pace(self, seconds: float, game_speed: float) -> dict[str, Any]:
        """Return a frame's `dt` and `speed`."""
        if self.paused:  # The view's time goes on, so that its camera can follow a step.
            return {"dt": frame_dt(seconds), "speed": 0.0}
        return {"dt": frame_dt(seconds * abs(self.speed)), "speed": self.speed * game_speed}

    def _real_frame(self, player: int | None) -> Frame | None:
        """Return the frame that was on that player's screen at the playhead, if the recording has it.

        The viewer's frames do not keep step with the client's. So it gets the events of all that were passed.
        """
        last_screen = self.screen
        last_index = self._screen_index
        self.screen = None
        self.drawn = None
        if player is None or self.screens is None:
            return None
        screen = self.screens.at(player, self.tick + self.fraction)
        if screen is None and last_screen and last_screen.span.place.player == player:
            # The last frame must not be skipped, since it may be the one on which the view raised.
            frames = last_screen.span.frames
            has_passed_it = 0 < self.tick - frames[-1].tick <= self._jump_ticks(self.speed)
            if has_passed_it and not self.paused and last_index < len(frames) - 1:
                screen = last_screen
        # A client that did not predict can be drawn again without today's rules, but not by their view.
        if screen is None or screen.span.frames[0].frame.world.kinds != self.truth.kinds:
            return None
        frames = screen.span.frames
        index = screen.index_at(self.tick + self.fraction)
        self.screen = screen
        self._screen_index = index
        self.drawn = frames[index]
        self.delay_seconds = self.drawn.behind_seconds

        frame = self.drawn.frame
        follows = (
            screen is last_screen
            and last_index <= index
            and self._ticks_moved() <= self._jump_ticks(self.speed)
        )
        passed = [drawn.frame for drawn in frames[last_index + 1 : index + 1]] if follows else []
        previous = self._drawn if follows else None
        self._drawn = frame.world
        self._shown = _Shown(self.tick, frame.world.tick)
        self._riding.forget()
        return replace(
            frame,
            events=[event for one in passed for event in one.events],
            refusals=[refusal for one in passed for refusal in one.refusals],
            _renamed={new: old for one in passed for new, old in one._renamed.items()},
            _previous=previous,
        )

    def _ticks_moved(self) -> int:
        """How far the playhead is from the last frame's, in either direction."""
        return abs(self.tick - self._shown.playhead_tick) if self._shown else 0

    def _jump_ticks(self, speed: float) -> int:
        return self._setup.ticks(_JUMP_SECONDS * max(1, speed))

    def _move_playhead(self, seconds: float) -> None:
        self.fraction += seconds * self.speed * self._setup.tick_rate
        whole_ticks = math.floor(self.fraction + _ROUNDING_TICKS)
        self.tick += whole_ticks
        self.fraction = max(0.0, self.fraction - whole_ticks)
        if self.tick < self.first or (self.tick >= self.last and self.speed > 0):
            self.paused = True
            self.go_to(self.tick)

    def _skip_gap(self) -> None:
        """Set `moment`. If there is nothing to draw at the playhead, move it to where there is.

        It crosses a gap in the direction that it was going, and stops where the moments end.
        """
        before, after = self.cache.around(self.tick)
        self.moment = before
        if self.tick == before.tick:
            return
        if after is None:
            if self.speed > 0:
                self.paused = True
        elif 0 < after.tick - before.tick <= self._moment_interval_ticks:
            return
        elif self._drawn is not None and self.tick > self.truth.tick:
            self.moment = after
        self.tick = self.moment.tick
        self.fraction = 0.0

    def _scene(self, tick: int, fraction: float, player: int | None) -> tuple[Scene, RowsOf]:
        """Return a scene of the two moments around that time, and each kind's rows blended between them."""
        before, after = self.cache.around(tick)
        kept = self._scenes.get(player)
        if kept is None or kept.before is not before or kept.after is not after:
            scene = Scene(self.cache.schema, self._setup.tick_rate, self._moment_rate, player)
            scene.add(before._snapshot, ())
            if after is not None and after.tick - before.tick <= self._moment_interval_ticks:
                scene.add(after._snapshot, ())
            kept = _KeptScene(before, after, scene)
            self._scenes[player] = kept
        return kept.scene, kept.scene.rows_at(tick, fraction)

    def _seen_by(self, player: int, present_scene: Scene, present: RowsOf) -> tuple[int, World]:
        """Return the tick that the player was looking at, and the world as they had it.

        What a client predicts is in the present. The rest is in the past, by the delay that the client
        reported with its inputs.
        """
        tick_rate = self._setup.tick_rate
        reported_steps = self.moment._delays.get(player, 0)
        delay_steps = min(max(reported_steps, 0), delay_steps_max(tick_rate))
        delay_ticks = delay_steps / DELAY_STEPS_PER_TICK
        self.delay_seconds = delay_ticks / tick_rate

        offset_ticks = self.fraction - delay_ticks  # From `self.tick`, and so usually negative.
        whole_ticks = math.floor(offset_ticks)
        seen_tick = self.tick + whole_ticks
        scene, past = self._scene(seen_tick, offset_ticks - whole_ticks, player)
        ids_in_sight = self._ids_in_sight(player, seen_tick)
        playhead_tick = self.tick  # The rows may be asked for after the playhead has moved on.
        world_tick = max(seen_tick, 0)

        def as_now(kind: type[Entity]) -> Rows:
            return run_on(kind, present(kind), playhead_tick - world_tick)

        def rows(kind: type[Entity]) -> Rows:
            if kind._predicted == "all":
                seen = as_now(kind)
            else:
                seen = run_on(kind, past(kind), seen_tick - world_tick)
            if kind in ids_in_sight:
                visible = (positions(ids_in_sight[kind], seen["id"]) >= 0) | (seen["owner"] == player)
                seen = take(seen, visible.nonzero()[0])
            if kind._predicted == "owner":
                now = as_now(kind)
                own = take(now, (now["owner"] == player).nonzero()[0])
                seen = with_own(seen, own, player, now["id"])
            return {name: seen[name] for name, field in kind._columns.items() if field.visible != "server"}

        drawn: RowsOf = rows
        riding = self._riding
        if riding.kinds:
            ahead_ids = [predicted_ids(kind, present(kind), player) for kind in riding.kinds]
            picture = Picture(kept(rows), past, present, np.concatenate(ahead_ids))
            last_playhead_tick = self._shown.playhead_tick if self._shown else None
            changes = Changes(
                scene.teleported(riding.kinds, riding.tick, seen_tick),
                present_scene.teleported(riding.kinds, last_playhead_tick, playhead_tick),
                renamed={},
            )
            drawn = riding.draw(picture, seen_tick, offset_ticks - whole_ticks, delay_ticks, changes)
        world = scene.world(world_tick, drawn)
        # An entity that is drawn in the present may belong to a player who joined after the seen tick.
        world._state.players = {**world.players, **self.truth.players}
        return seen_tick, world

    def _ids_in_sight(self, player: int, tick: int) -> dict[type[Entity], Column]:
        """Return the ids that the player saw of each kind that is not seen whole, by today's `visible`."""
        if self._game is None:
            return {}
        moment, _ = self.cache.around(tick)
        snapshot = moment._snapshot
        if player not in snapshot.players:  # They have only just joined.
            snapshot = self.moment._snapshot
        tables = [table.rows for table in snapshot.tables]
        sight = Sight(self._game, tables, snapshot.tick, self._setup.tick_rate, snapshot.players)
        kinds = self.cache.schema.entities
        return {kinds[place]: tables[place]["id"][rows] for place, rows in sight.of(player).items()}

    def _events(self, player: int | None, seen_tick: int) -> list[Event] | None:
        """Return the events passed since the last frame, or None if the playhead jumped or went back."""
        shown = self._shown
        jump_ticks = self._jump_ticks(self.speed)
        if shown is None or not 0 <= self.tick - shown.playhead_tick <= jump_ticks:
            self._shown = _Shown(self.tick, seen_tick)
            return None
        # A growing delay can move the seen tick back, and no event may be shown twice.
        self._shown = _Shown(self.tick, max(seen_tick, shown.events_tick))
        events = []
        for moment in self.cache.between(shown.events_tick, seen_tick):
            for tick, event, to in moment._events:
                if is_server_only(type(event)):  # No live view gets one, so this one may not expect it.
                    continue
                if shown.events_tick < tick <= seen_tick and self._reaches(player, to):
                    events.append(event)
        return events

    def _reaches(self, player: int | None, to: tuple[int, ...] | None) -> bool:
        """Return whether an event that was sent `to` that audience belongs in this player's view."""
        if to is None or player is None:
            return True
        entity_id = subject_of(to)
        if entity_id is None:
            return player in to
        if self._game is None:
            return True
        # The event goes to whoever sees that entity, which may have been despawned as the event was emitted.
        for world in (self._drawn, self._drawn_before):
            if world is not None and any(world.get(kind, entity_id) for kind in world.kinds):
                return True
        return False
