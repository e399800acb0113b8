"""Mutation targets for the decoders. Each must raise Malformed, or give something that is safe to use.

The tests run a few hundred seeds of each. For longer:  python -m tests.codec.fuzz SECONDS [FIRST_SEED]
"""

import itertools
import sys
import time
import warnings
from collections import Counter
from functools import cache

import numpy as np

import truetick as tt
from truetick.codec.collector import ChangeCollector
from truetick.codec.interest import InterestSet, WholeSnapshot
from truetick.codec.private import PrivateCodec
from truetick.codec.section import SectionEncoder, hidden_layouts, public_layouts
from truetick.codec.snapshot import SentEvent, SnapshotDecoder
from truetick.errors import Malformed
from truetick.packing import pack, unpack
from truetick.rules.schema import Schema
from truetick.world.blend import MARK_TICK, Segments

from tests.games import Bang, Blank, Keys, Team, Thing, advance, simulate
from tests.mutating import Mutator

TICKS_APART = 3


class Ball(tt.Entity, predicted="all"):
    x = tt.Float(min=-100, max=100)
    bounces = tt.Int(min=0, max=9)
    glow = tt.Timer()
    on = tt.Ref("Ship", drawn_relative=("x",))
    heat = tt.Array(2, np.float32)
    trail = tt.List(tt.Float(), 2, drop_oldest=True)


class Ship(tt.Entity, predicted="owner"):
    x = tt.Float()
    hold = tt.Array("side", np.float64, visible="owner")
    side = tt.Choice(Team, visible="owner")
    shield = tt.Timer(visible="owner")
    aim = tt.Ref(Ball, visible="owner")
    crew = tt.Dict(tt.Choice(Team), tt.Text(4), 2, default={Team.BLUE: "bo"}, visible="owner")


class Flash(tt.Event):
    x = tt.Float(min=0)
    lit = tt.Bool()
    ball = tt.Ref(Ball)
    label = tt.Text(4)
    team = tt.Choice(Team)
    path = tt.Value()
    hits = tt.Dict(tt.Value(), tt.Int(), 2, default={(1, 2): 3})
    grid = tt.Array((2, 2), np.float32)


class Busy(Blank):
    """Between two snapshots it spawns, teleports and despawns, so that every part of a section is used."""

    entities = (Thing, Ball, Ship)
    events = (Bang, Flash)

    def start(self, world):
        world.spawn_many(Thing, 3, label="old")
        world.spawn_many(Ball, 2)

    def join(self, world, player):
        world.spawn(Thing, owner=player, hand=(player, "ace"))
        world.spawn(Ship, owner=player, hold=player)

    def step(self, world, inputs):
        for kind in self.entities:
            world[kind].x += world.tick / 4
        world[Ball].heat += 1
        world[Ball].bounces = world.tick % 9
        world.teleport(world.all(Thing)[0], x=0, team=Team.BLUE, grid=world.tick, path=(world.tick, None))
        world.all(Ball)[0].trail.append(world.tick)
        world.teleport(world.all(Ball)[0], x=1)
        world.despawn(world.all(Thing)[1])
        world.spawn(Thing, owner=1, label="new")


class Stream:
    """A sync and then deltas of a short game, with all that goes with them, as a receiver unpacks them."""

    def __init__(self):
        simulation = simulate(Busy)
        self.schema = simulation.schema
        self.settings = dict(simulation.setup.settings)
        self.recorded = []  # For each snapshot, the public section and the hidden one.
        self.partial = []  # For each snapshot, the section of somebody who sees only some Things.
        self.private = []
        collector = ChangeCollector(simulation)
        public = SectionEncoder(public_layouts(self.schema, self.settings), for_interest_sets=True)
        hidden = SectionEncoder(hidden_layouts(self.schema, self.settings))
        private = PrivateCodec(self.schema, self.settings)
        earlier = None
        for number in range(3):
            for step in range(1, TICKS_APART + 1):
                advance(simulation, joins=((number + 1, "ann"),) if step == 1 else ())
                collector.note_tick(last=step == TICKS_APART)
            updates = collector.collect().updates
            sections = (public.encode(simulation.tick, updates), hidden.encode(simulation.tick, updates))
            self.recorded.append(sections if number else (public.sync(), hidden.sync()))
            self.private.append(unpack(pack(private.encode(updates)[1])))
            whole = WholeSnapshot(public, simulation.tick)
            rows = np.arange(len(whole.ids[0]))
            interest = InterestSet(whole, {0: np.delete(rows, number + 1)})
            whole.expect(interest, earlier)
            self.partial.append((whole.section(interest, earlier),))
            earlier = interest


stream = cache(Stream)


def play(schema, settings, sections, private=None):
    """Decode and use a stream as a client does, or without private rows as a replay does."""
    decoder = SnapshotDecoder(schema, settings, hidden=private is None)
    codec = PrivateCodec(schema, settings)
    before = None
    for number, own_sections in enumerate(sections):
        snapshot = decoder.decode(TICKS_APART * (number + 1), own_sections, sync=before is None)
        if private is not None:
            codec.merge(snapshot.tables, before.tables if before else None, private[number])
        assert_safe(schema, settings, before, snapshot)
        before = snapshot


def assert_safe(schema, settings, before, snapshot):
    """Hold a snapshot to what blending, prediction and frames take for granted."""
    assert all(type(entity) is int for entity in (*snapshot.born, *snapshot.died, *snapshot.players))
    assert all(type(player.name) is str for player in snapshot.players.values())
    for index, (kind, update) in enumerate(zip(schema.entities, snapshot.tables, strict=True)):
        assert_ascending(update.rows["id"])
        for name, column in update.rows.items():
            field = kind._columns[name]
            assert column.shape == (len(update.rows["id"]), *field.shape(settings))
            field.tidy(column.copy())  # Prediction does this to every column that `control` reads.
        for marks in filter(None, (update.starts, update.ends)):
            assert marks.keys() == {*update.rows, MARK_TICK}
            assert all(before.tick < tick <= snapshot.tick for tick in marks[MARK_TICK])
        if before:
            assert_blends(kind, before.tables[index].rows, before.tick, update, snapshot.tick)


def assert_blends(kind, old_rows, old_tick, update, tick):
    # The difference of two huge floats overflows, as it would for a real server's.
    with np.errstate(over="ignore", invalid="ignore"):
        segments = Segments(kind, old_rows, old_tick, update, tick)
        segments.beyond(update.rows, 1.5)
        for between in range(old_tick, tick):
            ids = segments.at(between, 0.5)["id"].tolist()
            assert len(set(ids)) == len(ids)


def assert_ascending(ids):
    assert ids.tolist() == sorted(set(ids.tolist()))
    assert all(0 < entity < 2**62 for entity in ids.tolist())


def one_changed(mutator, items):
    changed = list(items)
    place = mutator.dice.randrange(len(changed))
    changed[place] = mutator.value(changed[place])
    return changed


def recorded_sections(mutator):
    play(stream().schema, stream().settings, one_changed(mutator, stream().recorded))


def partial_sections(mutator):
    play(stream().schema, stream().settings, one_changed(mutator, stream().partial), stream().private)


def section_bytes(mutator):
    sections = [public for public, _ in stream().recorded]
    place = mutator.dice.randrange(len(sections))
    sections[place] = mutator.bytes(sections[place])
    play(stream().schema, stream().settings, [(one,) for one in sections], stream().private)


def private_rows(mutator):
    sections = [(public,) for public, _ in stream().recorded]
    play(stream().schema, stream().settings, sections, one_changed(mutator, stream().private))


def settings(mutator):
    play(stream().schema, mutator.value(stream().settings), stream().recorded)


def events(mutator):
    flash = Flash(x=1, label="ab", path=(1, ("x",)), grid=2)
    sent = [SentEvent(2, 1, 1, flash._to_plain(), True), SentEvent(2, 0, 0, (5,), False)]
    decoder = SnapshotDecoder(stream().schema, stream().settings)
    for tick, event, in_control in decoder.decode_events(unpack(mutator.packed(pack(sent)))):
        assert (type(tick), type(in_control)) == (int, bool)
        assert type(event)(**vars(event)) == event


def codes(mutator):
    changed = unpack(mutator.packed(pack(Keys._neutral)))
    Keys._check_codes(changed)
    assert Keys._from_codes(changed)._codes() == changed


def description(mutator):
    ours = stream().schema
    built = Schema.build(unpack(mutator.packed(pack(ours.describe()))))
    assert Schema.build(built.describe()).fingerprint() == built.fingerprint()
    built.difference(ours, "there", "here")
    built.input._check_codes(built.input()._codes())
    play(built, stream().settings, stream().recorded)


TARGETS = (
    recorded_sections,
    partial_sections,
    section_bytes,
    private_rows,
    settings,
    events,
    codes,
    description,
)


def is_accepted(target, seed):
    """Run one case. Anything but Malformed goes on up, and so does a warning."""
    try:
        with warnings.catch_warnings(action="error"):
            target(Mutator(seed))
    except Malformed:
        return False
    except BaseException as error:
        error.add_note(f"The target is {target.__name__}, and the seed {seed}.")
        raise
    return True


def main(seconds, first_seed=0):
    deadline = time.monotonic() + seconds
    accepted = Counter()
    for seed in itertools.count(first_seed):
        if time.monotonic() > deadline:
            print(f"Ran {seed - first_seed:,} seeds of each target. Accepted: {dict(accepted)}")
            return
        for target in TARGETS:
            accepted[target.__name__] += is_accepted(target, seed)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
