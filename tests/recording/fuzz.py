"""Fuzzes all that reads a recording: python -m tests.recording.fuzz -max_total_time=300 (needs atheris).

A flipped byte fails its checksum and gets no further, so the input is a list of edits to the chunks'
contents, which are then sealed again. test_hostile.py runs the same target on seeded inputs.
"""

import io
import logging
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

HOSTILE = (
    -1,
    0,
    1,
    2**31,
    2**62,
    2**64 - 1,
    1.5,
    float("nan"),
    None,
    True,
    "",
    "x",
    b"",
    b"\xff" * 8,
    (),
    ((),),
    {},
)


@cache
def chunks():
    from truetick.recording.reader import Reader
    from truetick.testing import Rig

    from tests.games import Keys, Say

    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(game(), tick_rate=4, snapshot_rate=2, record=Path(folder, "seed.ttr"))
        ann = rig.join("ann", fps=4)
        ann.controls = lambda frame: Keys(move=frame.time % 1)
        rig.run(2)
        ann.send(Say(text="hi"))
        ann.bookmark()
        rig.run(2)
        rig.close()
        with Reader.open(folder) as reader:
            return list(reader.chunks())


@cache
def game():
    import truetick as tt

    from tests.games import Churn, Thing

    past = type("Past", (tt.Entity,), {"x": tt.Float()}, rewind=True)
    members = {"entities": (Thing, past), "start": lambda _, world: world.spawn(past)}
    return type("Fuzzed", (Churn,), members)


def replaced(value, path, new):
    """`value` with the part that `path` leads to replaced."""
    if not path or not isinstance(value, tuple | dict) or not value:
        return new
    if isinstance(value, dict):
        key = list(value)[path[0] % len(value)]
        return value | {key: replaced(value[key], path[1:], new)}
    at = path[0] % len(value)
    return (*value[:at], replaced(value[at], path[1:], new), *value[at + 1 :])


def build(edits):
    from truetick.packing import compressor, pack, unpack_all
    from truetick.recording import format

    parts = list(chunks())
    for start in range(0, min(len(edits), 80) - 9, 10):
        how, which, what, depth, *path = edits[start : start + 10]
        # Half of all edits go to the header and keyframes, which are few and hold the most.
        places = [n for n, chunk in enumerate(parts) if which % 2 or chunk.kind <= 2] or [0]
        chunk = parts[at := places[which // 2 % len(places)]]
        if how % 8 == 0:
            field = ("kind", "first_tick", "last_tick")[depth % 3]
            chunk = chunk._replace(
                **{field: what % 7 if field == "kind" else (what, 2**64 - 1 - what)[what % 2]}
            )
        elif how % 8 == 1:
            chunk = parts[what % len(parts)]
        elif how % 8 <= 3:
            offset = int.from_bytes(path[:2]) % max(1, len(chunk.payload))
            chunk = chunk._replace(
                payload=chunk.payload[:offset] + bytes([what]) + chunk.payload[offset + 1 :]
            )
        else:
            with suppress(ValueError):
                entries = replaced(
                    tuple(unpack_all(chunk.payload)), path[: 1 + depth % 6], HOSTILE[what % len(HOSTILE)]
                )
                chunk = chunk._replace(
                    payload=b"".join(map(pack, entries if isinstance(entries, tuple) else ()))
                )
        parts[at] = chunk
    squeezer = compressor()
    return format.PREAMBLE.pack(format.MAGIC, format.VERSION) + b"".join(
        format.seal(c, squeezer) for c in parts
    )


def read_every_way(data, only=slice(None)):
    """Returns how many ways got through. Anything but a named error or the game's own is a fault."""
    from truetick.errors import GameCrash, TruetickError
    from truetick.loading.rules import load_rules
    from truetick.recording.reader import Reader
    from truetick.recording.rerun import rules_for
    from truetick.recording.summary import summarise
    from truetick.recording.verify import verify
    from truetick.replay import Recording
    from truetick.replay.compare import Side, compare
    from truetick.replay.playback import Playback
    from truetick.replay.tables import Tables

    rules = load_rules(game())

    def watch(recording):
        playback = Playback(recording, recording.first_tick, recording.last_tick)
        playback.player = 1
        for tick in (0, 5, 14, 13, 2):
            playback.go_to(tick)
            world = playback.advance(0.1).world
            assert all(len(world[kind]) == len(world[kind].owner) for kind in world.kinds)

    def list_rows(recording):
        tables, moment = Tables(rules.schema), recording.seek(recording.last_tick)
        return [list(tables.rows(moment, name)) for name in tables.headings]

    ways = (
        summarise,
        lambda reader: verify(reader, rules_for(reader, game())),
        lambda reader: list(Recording._of(reader, None).marks()),
        lambda reader: watch(Recording._of(reader, None)),
        lambda reader: watch(Recording._of(reader, rules)),
        lambda reader: list_rows(Recording._of(reader, rules)),
        lambda reader: compare(
            Side(Recording._of(reader, None), True), Side(Recording._of(reader, rules), False)
        ),
    )
    through = 0
    for way in ways[only]:
        with suppress(TruetickError, GameCrash):
            way(Reader(io.BytesIO(data), "fuzzed.ttr"))
            through += 1
    return through


if __name__ == "__main__":
    import atheris

    logging.disable()
    with atheris.instrument_imports(include=["truetick"]):
        read_every_way(build(b""))
    atheris.Setup(sys.argv, lambda edits: read_every_way(build(edits), slice(len(edits) % 7, None, 7)))
    atheris.Fuzz()
