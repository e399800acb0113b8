"""Runs a recording's ticks again, through the same `Simulation.advance` as live play."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from truetick.errors import RecordingError, TruetickError, decoding
from truetick.recording.format import Kind
from truetick.recording.reader import End, Keyframe, Reader, Tick
from truetick.recording.summary import Summary
from truetick.simulation.game import Game
from truetick.simulation.rules import Rules, built_in_rules, load_rules
from truetick.simulation.setup import Setup
from truetick.simulation.simulation import Simulation


class Moment(NamedTuple):
    """The simulation as it stands just now, and the digest that was recorded for this tick."""

    simulation: Simulation
    digest: bytes | None
    stepped: bool  # False if it was started or restored instead.


def rules_for(reader: Reader, game: str | os.PathLike[str] | type[Game] | None) -> Rules:
    """The rules that the user named, or the built-in ones. They must fit the recording's data."""
    recorded = reader.header.game
    rules = built_in_rules(recorded) if game is None else load_rules(game)
    if rules is None:
        raise TruetickError(
            f"{reader.name} was made by the game {recorded.name!r}, which is not built in: "
            "name its rules file with --game"
        )
    return _fitting(reader, rules)


def rules_to_watch(reader: Reader, game: str | None) -> Rules | None:
    """None if there are no rules, or if they are the recorded game's but their fields have changed."""
    rules = built_in_rules(reader.header.game) if game is None else load_rules(game)
    if rules is None or (
        reader.header.snapshots
        and rules.identity.name == reader.header.game.name
        and rules.schema.describe() != reader.header.schema
    ):
        return None
    return _fitting(reader, rules)


def _fitting(reader: Reader, rules: Rules) -> Rules:
    if difference := reader.schema.difference(rules.schema, "in the recording", "in the rules"):
        raise TruetickError(
            f"wrong game: {reader.name} was made by {reader.header.game.name!r}, and {difference}"
        )
    return rules


def rerun(reader: Reader, rules: Rules, summary: Summary) -> Iterator[Moment]:
    """Each tick that can be reached. After damage or a gap, it goes on from the next keyframe."""
    with decoding(RecordingError, f"a tick record of {reader.name}"):
        yield from _moments(reader, rules, summary)


def _moments(reader: Reader, rules: Rules, summary: Summary) -> Iterator[Moment]:
    setup = _setup(reader, rules)
    simulation: Simulation | None = None
    for item in reader.items(skip=[Kind.SNAPSHOTS]):
        if not summary.add(item):
            continue
        if isinstance(item, Tick) and simulation is not None:
            for _, codes in item.record.inputs:
                rules.schema.input._check_codes(codes)
            simulation.advance(item.record)
            yield Moment(simulation, item.digest, True)
        elif isinstance(item, End):
            yield Moment(Simulation.start(rules, setup), None, False)
        elif isinstance(item, Keyframe) and (simulation is None or simulation.tick != item.tick):
            if item.tick == 0:  # So that `start` is put to the test as well.
                simulation = Simulation.start(rules, setup)
            else:
                with decoding(RecordingError, f"the keyframe at tick {item.tick} of {reader.name}"):
                    simulation = Simulation.restore(rules, setup, item.world)
            yield Moment(simulation, item.digest, False)


def _setup(reader: Reader, rules: Rules) -> Setup:
    """The recorded setup. A setting that the rules have gained since then takes its default."""
    setup = reader.header.setup
    settings = {
        name: setting.clean(setup.settings.get(name, setting.default))
        for name, setting in rules.game._settings().items()
    }
    return replace(setup, settings=settings)
