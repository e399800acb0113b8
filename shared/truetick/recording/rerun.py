"""Runs a recording's ticks again, through the same `Simulation.advance` as live play."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from truetick.errors import RecordingError, TruetickError, decoding
from truetick.loading.rules import Rules, built_in_rules, load_rules
from truetick.recording.format import PREAMBLE, Kind
from truetick.recording.reader import End, Keyframe, Reader, Tick
from truetick.recording.summary import Summary
from truetick.rules.game import Game
from truetick.rules.setup import Setup
from truetick.simulation.adapting import Adapter
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation

GameSource = str | os.PathLike[str] | type[Game]


class Step(NamedTuple):
    """The simulation as it stands just now, and what was recorded for this tick."""

    simulation: Simulation
    digest: bytes | None  # None if the tick never finished, or the fields have changed since.
    record: TickRecord | None  # None if it was started or restored instead.


def rules_for(reader: Reader, game: GameSource | None, *, same_fields: bool = True) -> Rules:
    """The rules that the user named, or the built-in ones."""
    recorded = reader.header.game
    rules = built_in_rules(recorded) if game is None else load_rules(game)
    if rules is None:
        raise TruetickError(
            f"{reader.name} was made by the game {recorded.name!r}, which is not built in: "
            "name its rules file with --game"
        )
    return fitting(reader, rules, same_fields=same_fields)


def fitting(reader: Reader, rules: Rules, *, same_fields: bool) -> Rules:
    """Unless the fields must be the same, any game that has the same name or most of the kinds will do."""
    recorded = reader.header.game
    if difference := reader.schema.difference(rules.schema, "in the recording", "in the rules"):
        theirs, ours = ({kind.__name__ for kind in s.entities} for s in (reader.schema, rules.schema))
        if rules.identity.name != recorded.name and len(ours & theirs) * 2 <= len(theirs):
            raise TruetickError(f"wrong game: {reader.name} was made by {recorded.name!r}, and {difference}")
        if same_fields:
            raise TruetickError(
                f"the fields have changed since {reader.name} was recorded: {difference}. "
                "To compare the rest, use `truetick diff`"
            )
    return rules


def setup_for(reader: Reader, rules: Rules) -> Setup:
    """The recorded setup. A setting that the rules have gained since then takes its default."""
    setup = reader.header.setup
    settings = {
        name: setting._clean(setup.settings.get(name, setting.default))
        for name, setting in rules.game._settings().items()
    }
    return replace(setup, settings=settings)


def rerun(
    reader: Reader,
    rules: Rules,
    summary: Summary,
    start: int = PREAMBLE.size,
    begun: list[TickRecord] | None = None,
) -> Iterator[Step]:
    """Each tick that can be reached from that offset. After damage, it goes on from the next keyframe.

    `begun` is kept holding the record of the last tick to begin, which is of use if that tick raises.
    """
    setup = setup_for(reader, rules)
    adapter = Adapter(reader.schema, reader.header.setup.settings, rules.schema, setup.settings)
    simulation: Simulation | None = None
    for item in reader.items([Kind.SNAPSHOTS], start):
        if not summary.add(item):
            continue
        if isinstance(item, Tick) and simulation is not None:
            with decoding(RecordingError, f"the record of tick {item.record.tick} in {reader.name}"):
                record = adapter.record(item.record)
                for _, codes in record.inputs:
                    rules.schema.input._check_codes(codes)
                if begun is not None:
                    begun[:] = [record]
                simulation.advance(record)
                if item.digest is None:  # It may have been `visible` that raised.
                    simulation.look()
            yield Step(simulation, None if adapter.is_needed else item.digest, record)
        elif isinstance(item, End):
            yield Step(Simulation.start(rules, setup), None, None)
        elif isinstance(item, Keyframe) and (simulation is None or simulation.tick != item.tick):
            if item.tick == 0:  # So that `start` is put to the test as well.
                simulation = Simulation.start(rules, setup)
            else:
                with decoding(RecordingError, f"the keyframe at tick {item.tick} of {reader.name}"):
                    simulation = Simulation.restore(rules, setup, adapter.saved(item.world))
            yield Step(simulation, None if adapter.is_needed else item.digest, None)
