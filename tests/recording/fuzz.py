"""Fuzzes all that reads a recording.

    python -m tests.recording.fuzz SECONDS [FIRST_SEED]

A flipped byte fails its checksum and gets no further. So each run changes what some chunks hold, seals them
again, and reads the file in several ways. Each must succeed, raise `RecordingError`, or give an honest
verdict: that the game raised, or that the rules do not fit. Anything else is a bug, and is printed with its
seed. With 0 seconds it makes just the run of that seed. test_hostile.py makes the first few runs.
"""

import io
import logging
import random
import re
import sys
import tempfile
import time
import traceback
from collections import Counter
from functools import cache
from pathlib import Path

import truetick as tt
from truetick.errors import GameCrash, GameError, Malformed, RecordingError, TruetickError, game_frames
from truetick.loading.rules import load_rules
from truetick.packing import compressor, pack, unpack_all
from truetick.recording import format
from truetick.recording.format import ChunkKind
from truetick.recording.reader import Reader
from truetick.recording.rerun import rerun, rules_for
from truetick.recording.resume import NothingToResume, resume
from truetick.recording.summary import Summary, summarise
from truetick.recording.verify import verify
from truetick.replay import Recording
from truetick.replay.branch import branch
from truetick.replay.clip import clip
from truetick.replay.compare import Side, compare
from truetick.replay.playback import Playback
from truetick.replay.stored import stored_moments
from truetick.replay.tables import Tables
from truetick.simulation.record import TickRecord
from truetick.testing import Network, Rig

from tests.games import Bang, Churn, Keys, Say, Team, Thing
from tests.mutating import INTEGERS, Mutator

WAYS_PER_RUN = 3
# What may truthfully be said of a file that is well formed, but is not what the rules or the caller expect.
VERDICTS = re.compile(
    r"wrong game: |the fields have changed |the setting \w+ takes |the rules no longer have |\S+ was of type "
    r"|a value from before does not fit |the game had ended |\S+ has ticks \d+ to \d+, not "
    r"|\w+ is now saved, "
)


class Target(tt.Entity, rewind=True):
    x = tt.Float()
    name = tt.Text(8)
    fade = tt.Timer()
    on = tt.Ref("Target", drawn_relative=("x",))
    teams = tt.List(tt.Choice(Team), 2, default=[Team.BLUE])


class Kept(tt.Entity, saved=True):
    xp = tt.Int()
    team = tt.Choice(Team)
    bag = tt.Value(())
    grid = tt.Array("side", "uint8")
    counts = tt.Dict(tt.Text(4), tt.Int(1), 2, default={"log": 2})
    haste = tt.Timer()


class Told(tt.Event, visible="server"):
    xp = tt.Int()


class Prize(tt.Command, sent_by="server"):
    xp = tt.Int()
    target = tt.Ref(Target)
    gifts = tt.List(tt.Text(4), 2, default=["axe"])


class Fuzzed(Churn):
    """Has all that a recording can hold: a past with marks, hidden entities, addressed events and loads."""

    entities = (Thing, Target, Kept)
    events = (Bang, Told)
    commands = (Say, Prize)
    side = tt.Setting(3, min=1, max=100)

    def command(self, world, player, command):
        if isinstance(command, Prize):
            world[Kept].xp = command.xp
            world.emit(Told(xp=command.xp))
        else:
            super().command(world, player, command)

    def step(self, world, inputs):
        super().step(world, inputs)
        world.despawn(world[Target].id[:-2])
        target = world.spawn(Target, x=world.tick % 100, name="new", fade=0.1)
        world.teleport(world.all(Target)[0], x=-1, on=target)
        world.emit(Bang(), about=target)
        for player in world.players:
            world.emit(Bang(number=len(world.seen_by(player)[Target])), to=player)

    def visible(self, world, player):
        return {Target: world[Target].x > 0}


class Edited(Fuzzed):
    """The same game with one more kind, so that all that is read for it has to be converted."""

    entities = (Thing, Target, Kept, type("Added", (tt.Entity,), {}, saved=True))


@cache
def chunks():
    """A recording of 26 ticks with keyframes on 0, 12 and 24, which stops as if its server was killed."""
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Fuzzed, tick_rate=4, snapshot_rate=2, record=Path(folder, "seed.ttr"))
        ann = rig.join("ann", fps=4, network=Network(lag=0.2))
        ann.controls = lambda frame: Keys(move=frame.time % 1)
        bob = rig.join("bob", fps=4, saved={Kept: {"xp": 5, "team": Team.BLUE}})
        rig.run(3.5)
        ann.send(Say(text="hi"))
        rig.send(Prize(xp=9))
        ann.bookmark()
        bob.drop()
        rig.run(1.5)
        bob.disconnect()
        rig.run(1)
        ann.send(Say(text="no"))
        rig.join("cat", fps=4, saved={Kept: {"bag": ("axe", 1.5), "grid": 7}})
        rig.run(0.5)
        rig.close()
        with Reader.open(folder) as reader:
            whole = list(reader.chunks())
    return [
        chunk
        for chunk in whole
        if chunk.kind in (ChunkKind.TICKS, ChunkKind.SNAPSHOTS) or chunk.first_tick < 26
    ]


def sealed(parts):
    """The bytes of a file that has these chunks."""
    squeezer = compressor()
    preamble = format.PREAMBLE.pack(format.MAGIC, format.VERSION)
    return preamble + b"".join(format.seal(chunk, squeezer) for chunk in parts)


def mutated(seed):
    """The bytes of a file that is nearly the valid one."""
    mutator = Mutator(seed)
    dice = mutator.dice
    parts = list(chunks())
    if dice.random() < 0.3:
        ending = dice.choice(({"reason": "moved"}, {"reason": "crashed", "hook": "step", "error": "x"}))
        parts.append(format.Chunk(ChunkKind.END, 26, 26, pack(ending)))
    for _ in range(dice.choice((1, 1, 1, 2, 3))):
        _change_a_chunk(parts, mutator)
    data = sealed(parts)
    if dice.random() < 0.1:
        return mutator.bytes(data)
    return data


def _change_a_chunk(parts, mutator):
    dice = mutator.dice
    # The kind is chosen first, because headers and keyframes are few and hold the most.
    kind = dice.choice((*ChunkKind, ChunkKind.KEYFRAME, ChunkKind.KEYFRAME, ChunkKind.TICKS))
    places = [place for place, chunk in enumerate(parts) if chunk.kind == kind]
    place = dice.choice(places) if places and kind != ChunkKind.HEADER else 0
    chunk = parts[place]
    roll = dice.random()
    if roll < 0.04:
        parts[place] = chunk._replace(kind=dice.randrange(7))
    elif roll < 0.08:
        tick = dice.choice((dice.randrange(30), abs(dice.choice(INTEGERS))))
        parts[place] = chunk._replace(**{dice.choice(("first_tick", "last_tick")): tick})
    elif roll < 0.12:
        parts.insert(place, dice.choice(parts))
    elif roll < 0.16:
        del parts[place]
    else:
        parts[place] = chunk._replace(payload=_changed_payload(chunk.payload, mutator))


def _changed_payload(payload, mutator):
    try:
        entries = [pack(entry) for entry in unpack_all(payload)]
    except Malformed:  # An earlier change has spoilt it.
        entries = []
    if not entries:
        return mutator.bytes(payload)
    place = mutator.dice.randrange(len(entries))
    entries[place] = mutator.packed(entries[place])
    return b"".join(entries)


@cache
def rules(game=Fuzzed):
    return load_rules(game)


def _verify(reader, game):
    verdict = verify(reader, rules_for(reader, game))
    if verdict.crash:
        raise verdict.crash


def _rerun(reader, game):
    for _ in rerun(reader, rules_for(reader, game, same_fields=False), Summary()):
        pass


def _seek(reader, game):
    recording = Recording._of(reader, rules(game))
    tables = Tables(rules(game).schema)
    for tick in (16, recording.last_tick):
        moment = recording.seek(tick)
        repr((moment.inputs, moment.commands, moment.events))
        for name in tables.headings:
            list(tables.rows(moment, name))


def _stored(reader):
    for moment in stored_moments(reader, reader.schema, format.PREAMBLE.size, keyframes=True):
        repr((moment.inputs, moment.events, [len(moment.world[kind]) for kind in moment.world.kinds]))


def _watch(recording):
    playback = Playback(recording, recording.first_tick, recording.last_tick)
    playback.player = 1
    for tick in (0, 5, 14, 13, 25, 2):
        playback.go_to(tick)
        world = playback.advance(0.1).world
        assert all(len(world[kind]) == len(world[kind].owner) for kind in world.kinds)
        if playback.cache.crash:
            raise playback.cache.crash


def _clip(recording):
    with tempfile.TemporaryDirectory() as folder:
        first, last = recording._range(13, 25)
        clip(recording, Path(folder, "clip.ttr"), first, last)


def _resume(reader, game):
    resumed = resume(reader, rules(game), {})
    resumed.header.encode()
    _play_on(resumed.simulation)


def _branch(reader):
    simulation, _ = branch(Recording._of(reader, rules()), 15, {})
    _play_on(simulation)


def _play_on(simulation):
    """A world that has been accepted must be safe to run."""
    simulation.advance(TickRecord(simulation.tick + 1, leaves=tuple(simulation.state.players)[:1]))
    simulation.check_sight()
    simulation.digest()
    pack(simulation.save())


def _compare(reader):
    compare(Side(Recording._of(reader, None), True), Side(Recording._of(reader, rules()), False))


WAYS = {
    "summarise": summarise,
    "marks": lambda reader: list(Recording._of(reader, None).marks()),
    "verify": lambda reader: _verify(reader, Fuzzed),
    "rerun under edited rules": lambda reader: _rerun(reader, Edited),
    "seek": lambda reader: _seek(reader, Fuzzed),
    "seek under edited rules": lambda reader: _seek(reader, Edited),
    "stored moments": _stored,
    "watch": lambda reader: _watch(Recording._of(reader, rules())),
    "watch with no rules": lambda reader: _watch(Recording._of(reader, None)),
    "clip": lambda reader: _clip(Recording._of(reader, rules())),
    "clip with no rules": lambda reader: _clip(Recording._of(reader, None)),
    "resume": lambda reader: _resume(reader, Fuzzed),
    "resume under edited rules": lambda reader: _resume(reader, Edited),
    "branch": _branch,
    "compare": _compare,
}


def outcome(action):
    """Call it, and say how it went: "read", "refused" or "verdict". What is none of those is raised."""
    try:
        action()
    except RecordingError:
        return "refused"
    except NothingToResume:
        return "verdict"
    except GameCrash as crash:
        if not _is_the_games_own(crash.error):
            raise
        return "verdict"
    except TruetickError as error:
        if not VERDICTS.match(str(error)):
            raise
        return "verdict"
    return "read"


def _is_the_games_own(error):
    """Whether the game raised it or misused the engine, as against the engine failing under a hook."""
    stack = traceback.extract_tb(error.__traceback__)
    return isinstance(error, GameError) or game_frames(stack)[-1:] == stack[-1:]


def read_every_way(data, ways=WAYS):
    """Count the outcomes of reading these bytes. A file that cannot be opened counts once."""
    opened = []
    opening = outcome(lambda: opened.append(Reader(io.BytesIO(data), "fuzzed.ttr")))
    if not opened:
        return Counter([opening])
    return Counter(outcome(lambda name=name: WAYS[name](opened[0])) for name in ways)


def run(seed):
    """Read one mutated file in a few of the ways. Many of them fail alike, so that finds more in a second."""
    return read_every_way(mutated(seed), random.Random(seed).sample(list(WAYS), WAYS_PER_RUN))


def main(seconds, first_seed):
    """Fuzz for that long, and return how many runs failed. Each place that raises is printed once."""
    logging.disable()
    assert read_every_way(sealed(chunks())) == {"read": len(WAYS)}
    outcomes = Counter()
    failures = Counter()
    seed = first_seed
    deadline = time.monotonic() + seconds
    while seed == first_seed or time.monotonic() < deadline:
        try:
            outcomes += run(seed)
        except Exception as error:
            frame = traceback.extract_tb(getattr(error, "error", error).__traceback__)[-1]
            if not failures[frame.filename, frame.lineno]:
                print(f"seed {seed} failed:\n{traceback.format_exc()}", flush=True)
            failures[frame.filename, frame.lineno] += 1
        seed += 1
    print(f"{seed - first_seed} runs from seed {first_seed}, {failures.total()} failed: {dict(outcomes)}")
    return failures.total()


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    start = int(sys.argv[2]) if len(sys.argv) == 3 else random.randrange(10**9)
    sys.exit(1 if main(float(sys.argv[1]), start) else 0)
