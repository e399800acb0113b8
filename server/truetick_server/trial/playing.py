"""Tries the rules on one room, in four stages.

1. It resumes the room, as a server would.
2. It runs the room's last recorded ticks again. They hold real commands, each in the world that it was sent
   to, and the room's own rules lived through them. The worlds need not come out the same.
3. It plays on, with made-up inputs, joins and leaves. It makes up no commands or saved values: an unreal
   one could fail under the room's own rules too, and so hold up a good deploy.
4. For the first room that gets this far, it makes a new world with that room's seed and settings. Rules with
   a slip in `start` would carry every open room, and then open no other.
"""

import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from truetick.checking.against import Verdict
from truetick.checking.job import Job
from truetick.checking.players import RandomPlayers
from truetick.errors import GameCrash, RecordingError, TruetickError, game_file_test
from truetick.recording.format import ChunkKind
from truetick.recording.reader import Keyframe, Reader, Tick
from truetick.recording.rerun import RecordingLoader
from truetick.recording.resume import NothingToResume, resume
from truetick.recording.summary import Summary
from truetick.simulation.carrying_over import carry_over
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation
from truetick_server.recipe import Recipe
from truetick_server.storage.folder import Folder
from truetick_server.storage.resuming import read_latest
from truetick_server.trial.rooms import OpenRoom

# Told of each tick before it runs, and whether it is made up. None is for loading a world, which is no tick.
Announce = Callable[[int | None, bool], None]


class RoomTrial:
    """Tries rooms one after another. It may hang or die with the game, so it runs in the worker's process."""

    def __init__(self, recipe: Recipe, job: Job, room_seconds_max: float, announce: Announce) -> None:
        self._recipe = recipe
        self._job = job
        self._folder = Folder(Path(job.recording), recipe.rules.identity.name, read_only=True)
        self._stage_seconds_max = room_seconds_max / 2
        self._announce = announce
        self._has_started_a_world = False
        self._command_types_run: set[int] = set()  # In the room that is being tried.

    def verdict(self, room: OpenRoom) -> Verdict:
        """Like a server, it falls back on an earlier part if the latest is damaged."""
        self._announce(None, False)
        self._command_types_run.clear()
        latest = self._folder.path / room.part
        try:
            verdict = read_latest(self._folder, latest, lambda _, reader: self._try_part(reader))
        except (RecordingError, OSError) as error:
            return Verdict(room.name, "unjudged", str(error))
        if verdict is None:
            return Verdict(room.name, "unjudged", "its recording is missing")
        if verdict.outcome == "ok" and self._recipe.version in room.barred:
            return Verdict(room.name, "failed", "these rules have parked it, so they may not resume it")
        return verdict

    def _try_part(self, reader: Reader) -> Verdict:
        recipe = self._recipe
        room = reader.header.room
        try:
            resumed = resume(
                reader,
                recipe.rules,
                recipe.settings,
                tick_rate=recipe.tick_rate,
                snapshot_rate=recipe.snapshot_rate,
                after_crash=True,
                on_tick=lambda tick: self._announce(tick, False),
            )
        except RecordingError:
            raise
        except NothingToResume as why:
            return Verdict(room, "over", str(why))
        except TruetickError as error:
            return Verdict(room, "failed", str(error))
        except GameCrash as crash:
            return _crashed(room, crash, made_up=False)
        recorded_crash = self._crash_in_recorded_ticks(reader)
        if recorded_crash is not None:
            return _crashed(room, recorded_crash, made_up=False)
        simulation = resumed.simulation
        try:
            for record in self._made_up_records(simulation):
                if simulation.state.ended:
                    break
                self._run(simulation, record, made_up=True)
        except GameCrash as crash:
            return _crashed(room, crash, made_up=True)
        if not self._has_started_a_world:
            self._announce(None, False)
            try:
                Simulation.start(recipe.rules, simulation.setup)
            except GameCrash as crash:
                verdict = _crashed(room, crash, made_up=False)
                return replace(verdict, cause=f"it could not be opened anew: {verdict.cause}", tick=None)
            self._has_started_a_world = True
        schema = recipe.rules.schema
        return Verdict(
            room,
            "ok",
            f"it loses {', '.join(resumed.dropped)}" if resumed.dropped else "",
            simulation.tick,
            untried_commands=[
                command.__name__
                for command_type, command in enumerate(schema.commands)
                if command_type not in self._command_types_run
            ],
            players_need_rules=reader.schema.fingerprint() != schema.fingerprint(),
        )

    def _run(self, simulation: Simulation, record: TickRecord, *, made_up: bool) -> None:
        self._announce(record.tick, made_up)
        simulation.advance(record)
        self._command_types_run.update(command_type for _, _, command_type, _ in record.commands)
        if simulation.setup.is_snapshot_tick(record.tick):
            simulation.check_sight()

    def _crash_in_recorded_ticks(self, reader: Reader) -> GameCrash | None:
        # An old value that no longer fits, or old damage, is no fault if the last world can be resumed.
        with suppress(TruetickError):
            try:
                self._run_recorded_ticks(reader)
            except GameCrash as crash:
                return crash
        return None

    def _run_recorded_ticks(self, reader: Reader) -> None:
        self._announce(None, False)
        loader = RecordingLoader(reader, self._recipe.rules)
        last_tick, _ = reader.last_keyframe
        _, offset = reader.keyframe_before(max(0, last_tick - reader.header.setup.ticks(self._job.seconds)))
        stop_at = time.monotonic() + self._stage_seconds_max
        summary = Summary()
        simulation = None
        for item in reader.items([ChunkKind.SNAPSHOTS], offset):
            if not summary.add(item):
                continue
            if isinstance(item, Keyframe):
                # Each keyframe puts the world back, so that it stays close to the one that the players saw.
                self._announce(None, False)
                simulation = carry_over(
                    loader.restore(item), reader.header.without_own(self._recipe.settings)
                )
            elif isinstance(item, Tick) and item.digest and simulation and not simulation.state.ended:
                self._run(simulation, loader.runnable(item.record, simulation), made_up=False)
                if time.monotonic() > stop_at:
                    return

    def _made_up_records(self, simulation: Simulation) -> Iterator[TickRecord]:
        """Random play, and then a leave and a join, so that both hooks run even in a room that is full."""
        state = simulation.state
        players = RandomPlayers(simulation, len(state.players) + 1, self._job.seed)
        stop_at = time.monotonic() + self._stage_seconds_max
        for _ in range(simulation.setup.ticks(self._job.seconds)):
            yield players.next_record()._replace(commands=(), loads=())
            if time.monotonic() > stop_at:
                break
        yield TickRecord(state.tick + 1, leaves=tuple(state.players)[:1])
        if state.open and len(state.players) < simulation.rules.game.max_players:
            yield TickRecord(state.tick + 1, joins=((simulation.next_player, "player"),))


def _crashed(room: str, crash: GameCrash, *, made_up: bool) -> Verdict:
    cause = f"{crash.where} raised {type(crash.error).__name__}: {crash.error}"
    is_the_games = game_file_test()
    for frame in reversed(traceback.extract_tb(crash.error.__traceback__)):
        if is_the_games(frame.filename):
            return Verdict(room, "failed", cause, crash.tick, frame.filename, frame.lineno, made_up)
    return Verdict(room, "failed", cause, crash.tick, in_made_up_play=made_up)
