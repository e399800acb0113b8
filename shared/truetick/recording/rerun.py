"""Runs a recording's ticks again, through the same `Simulation.advance` as live play."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from truetick.compiled import twinned
from truetick.errors import GameCrash, Malformed, RecordingError, TruetickError, malformed, parsing
from truetick.loading.kept import load_kept_rules
from truetick.loading.rules import Rules, built_in_rules, load_rules
from truetick.recording.format import PREAMBLE, ChunkKind
from truetick.recording.hung import SkippingCaller, recorded_hang
from truetick.recording.reader import End, HungRecord, Keyframe, Reader, Tick
from truetick.recording.summary import Summary, summarise
from truetick.rules.game import Game
from truetick.rules.renames import under_new_names
from truetick.rules.setup import Setup
from truetick.simulation.adapting import Adapter
from truetick.simulation.record import TickRecord, check_runnable
from truetick.simulation.simulation import Simulation
from truetick.text import brief

GameSource = str | os.PathLike[str] | type[Game]


@dataclass(slots=True)
class RerunStep:
    """The simulation as it stands just now, and what was recorded for this tick."""

    simulation: Simulation
    recorded_digest: bytes | None  # None if the tick never finished.
    record: TickRecord | None  # None if the simulation was started or restored, and ran no tick.
    has_same_fields: bool = True

    @property
    def digest(self) -> bytes | None:
        """The recorded digest, if the simulation's own can be compared with it whole."""
        return self.recorded_digest if self.has_same_fields else None


def rules_for(
    reader: Reader, game: GameSource | None, *, as_recorded: bool = False, same_fields: bool = True
) -> Rules:
    """The rules that the user named, or else the built-in ones that made the recording."""
    if as_recorded:
        return recorded_rules(reader, game)
    recorded = reader.header.game
    rules = built_in_rules(recorded) if game is None else load_rules(game)
    if rules is None:
        raise TruetickError(
            f"{reader.name} was made by the game {recorded.name!r}, which is not built in: "
            "name its rules file with --game, or use --as-recorded"
        )
    check_rules_fit(reader, rules, same_fields=same_fields)
    return rules


def recorded_rules(reader: Reader, today: GameSource | None) -> Rules:
    """The rules as they were when the recording was made, from the copy that the server kept beside it."""
    return load_kept_rules(reader.header.game, reader.header.commit, Path(reader.name), today)


def schema_change(reader: Reader, rules: Rules, here: str = "in the recording") -> str | None:
    """The first way in which the rules' fields are not the recorded ones. A rename with `was=` is none."""
    return under_new_names(reader.schema, rules.schema).difference(rules.schema, here, "in the rules")


def check_rules_fit(reader: Reader, rules: Rules, *, same_fields: bool) -> None:
    """Raise `TruetickError` unless the rules can run this recording.

    Unless the fields must be the same, any game that has the same name or most of the kinds will do.
    """
    difference = schema_change(reader, rules)
    if not difference:
        return
    recorded_name = reader.header.game.name
    recorded_kinds = {kind.__name__ for kind in under_new_names(reader.schema, rules.schema).entities}
    shared_kinds = recorded_kinds & {kind.__name__ for kind in rules.schema.entities}
    has_most_kinds = len(shared_kinds) * 2 > len(recorded_kinds)
    if rules.identity.name != recorded_name and not has_most_kinds:
        raise TruetickError(f"wrong game: {reader.name} was made by {recorded_name!r}, and {difference}")
    if same_fields:
        raise TruetickError(
            f"the fields have changed since {reader.name} was recorded: {difference}. "
            "To compare the rest, use `truetick diff`. --as-recorded runs the rules as they were"
        )


def setup_for(reader: Reader, rules: Rules) -> Setup:
    """The recorded setup. A setting that the rules have gained since then takes its default."""
    recorded = reader.header.setup
    settings = {}
    for name, setting in rules.game._settings().items():
        settings[name] = setting._clean(recorded.settings.get(name, setting.default))
    return replace(recorded, settings=settings)


class RecordingLoader:
    """Checks a recording's keyframes and tick records, and converts them for today's rules.

    All that runs ticks from a file gets them through one. Whatever is wrong with the file raises
    `RecordingError` here, so what it returns is run with no `try` around it.
    """

    def __init__(self, reader: Reader, rules: Rules) -> None:
        self._setup = setup_for(reader, rules)
        self._name = reader.name
        self._rules = rules
        self._adapter = Adapter(reader.schema, reader.header.setup, rules.schema, self._setup)
        # A digest covers every field, so with other fields the recorded digests say nothing.
        self.digests_apply = not self._adapter.fields_differ

    def start(self) -> Simulation:
        return Simulation.start(self._rules, self._setup)

    def restore(self, keyframe: Keyframe) -> Simulation:
        with parsing(RecordingError, f"the keyframe at tick {keyframe.tick} of {self._name}"):
            saved = self._adapter.load(keyframe.world)
        return Simulation.from_saved(self._rules, self._setup, saved)

    @twinned()
    def runnable(self, record: TickRecord, simulation: Simulation) -> TickRecord:
        """The record, ready to be that simulation's next tick.

        If a hook hung on that tick, the simulation is made to raise `Hung` in place of calling it.
        """
        if isinstance(record, HungRecord):
            simulation.caller = SkippingCaller(simulation.caller, record.end)
        adapter = self._adapter
        try:
            check_runnable(
                record,
                adapter.old_schema,
                adapter.old_settings,
                after_tick=simulation.state.tick,
                next_player=simulation.next_player,
            )
        except Malformed as cause:
            raise malformed(
                RecordingError, f"the record of tick {record.tick} in {self._name}", cause
            ) from cause
        return adapter.record(record)


def rerun(
    reader: Reader,
    rules: Rules,
    summary: Summary,
    start: int = PREAMBLE.size,
    begun: list[TickRecord] | None = None,
    simulation: Simulation | None = None,
) -> Iterator[RerunStep]:
    """Run each tick that can be reached from that offset. After damage, go on from the next cold keyframe.

    All that is read is added to `summary`. `begun` is kept holding the record of the last tick to begin,
    which is of use if that tick raises. A `simulation` stands in for the world of the keyframe at `start`.
    """
    loader = RecordingLoader(reader, rules)
    for item in reader.items([ChunkKind.SNAPSHOTS], start):
        if simulation is None and isinstance(item, Keyframe) and not item.is_cold:
            continue
        if not summary.add(item):
            continue
        if isinstance(item, Tick) and simulation is not None:
            record = loader.runnable(item.record, simulation)
            if begun is not None:
                begun[:] = [record]
            simulation.advance(record)
            if item.digest is None:  # The tick never finished, and it may have been `visible` that raised.
                simulation.check_sight()
            yield RerunStep(simulation, item.digest, record, loader.digests_apply)
        elif isinstance(item, End):  # An end has something to run only if it was `start` that raised.
            if item.hung:
                raise GameCrash(recorded_hang(item), item.hook or "start", item.tick)
            yield RerunStep(loader.start(), None, None)
        elif isinstance(item, Keyframe) and (simulation is None or simulation.tick != item.tick):
            # On tick 0 it starts anew, which puts the `start` hook to the test as well.
            simulation = loader.start() if item.tick == 0 else loader.restore(item)
            yield RerunStep(simulation, item.digest, None, loader.digests_apply)


def simulation_at(reader: Reader, rules: Rules, tick: int | None) -> Simulation:
    """Run up to that tick, or else to the last that finished, and return the simulation as it then stands."""
    last_tick = summarise(reader, reader.last_keyframe[1]).last_finished_tick
    if tick is None:
        tick = last_tick
    if type(tick) is not int or not 0 <= tick <= last_tick:
        raise TruetickError(f"{reader.name} has ticks up to {last_tick}, not {brief(tick)}")
    _, start = reader.cold_keyframe_before(tick)
    for step in rerun(reader, rules, Summary(), start):
        if step.simulation.tick == tick:
            return step.simulation
        if step.simulation.tick > tick:
            break
    raise RecordingError(f"{reader.name} does not hold tick {tick}: it begins later, or that tick is lost")
