"""A game that reaches the outside writes format 2, and any other still writes format 1, byte for byte."""

from pathlib import Path

import pytest

import truetick as tt
from truetick.loading.rules import load_rules
from truetick.packing import pack, unpack, unpack_all
from truetick.recording import format
from truetick.recording.format import ChunkKind
from truetick.recording.reader import Reader, Tick
from truetick.recording.verify import verify
from truetick.recording.writer import Writer
from truetick.replay import Recording
from truetick.replay.stored import stored_moments
from truetick.simulation.simulation import Simulation

from tests.games import game_with
from tests.market import Grant, Keys, Market, Pay, Purse, Sale, Trader

RELEASE = Path(__file__).parents[1] / "release"


def record_market(path):
    """This made format-2.ttr."""
    with tt.Run(Market, record=path) as run:
        ann = run.join("ann", saved={Purse: {"gold": 5}, Trader: {"x": 0.1}})
        run.step({ann: Keys(move=1, dig=True)}, ticks=200)
        bob = run.join("bob")
        run.send(0, Grant(player=bob, gold=3))
        run.send(ann, Pay(player=bob, gold=6))
        run.step(ticks=200)
        run.leave(ann)
        run.step(ticks=20)


def test_loads_server_commands_and_server_events_replay_with_the_rules_and_without(tmp_path):
    path = tmp_path / "market.ttr"
    record_market(path)
    with Reader.open(path) as reader:
        assert (reader.version, verify(reader, load_rules(Market)).ok) == (2, True)
    with Recording(path, Market) as recording:
        assert Sale(buyer=1, receipt="for the server") in recording.seek(1).events
        assert recording.seek(201).world[Purse].gold.tolist() == [0, 9]
        assert recording.seek(420).world.one(Purse).gold == 9
    with Reader.open(path) as reader:
        moments = stored_moments(reader, reader.schema, format.PREAMBLE.size)
        assert "Sale(buyer=1" in "".join(repr(moment.events) for moment in moments)


@pytest.mark.parametrize(
    ("members", "version"),
    [({}, 1), ({"entities": (Purse,)}, 2), ({"events": (Sale,)}, 2), ({"commands": (Grant,)}, 2)],
)
def test_each_way_of_reaching_the_outside_makes_it_format_2(members, version, tmp_path):
    tt.Run(game_with(tt.Game, **members), record=tmp_path / "run.ttr").close()
    with Reader.open(tmp_path / "run.ttr") as reader:
        assert reader.version == version


def payloads(reader, kind):
    return [chunk.payload for chunk in reader.chunks() if chunk.kind == kind]


def test_a_game_that_uses_none_of_it_is_recorded_as_the_release_recorded_it(tmp_path):
    released_path = RELEASE / "data" / "stopped" / "everything-main-20261226-104827-82d8a369-1.ttr"
    path = tmp_path / "again.ttr"
    with Reader.open(released_path) as released:
        simulation = Simulation.start(load_rules(RELEASE / "games" / "everything.py"), released.header.setup)
        assert simulation.schema.describe() == released.header.schema
        writer = Writer(path, released.header, simulation)
        for item in released.items():
            if isinstance(item, Tick):
                writer.advance(item.record)
        writer.finish(format.SHUTDOWN)

        with Reader.open(path) as again:
            assert (
                path.read_bytes()[: format.PREAMBLE.size]
                == released_path.read_bytes()[: format.PREAMBLE.size]
            )
            header = unpack(payloads(released, ChunkKind.HEADER)[0])
            del header["retries"]  # Today's servers keep this count outside the recording.
            assert payloads(again, ChunkKind.HEADER)[0] == pack(header)
            assert payloads(again, ChunkKind.KEYFRAME)[0] == payloads(released, ChunkKind.KEYFRAME)[0]
            snapshots = b"".join(payloads(again, ChunkKind.SNAPSHOTS))
            assert snapshots == b"".join(payloads(released, ChunkKind.SNAPSHOTS))
            entries = unpack_all(b"".join(payloads(released, ChunkKind.TICKS)))
            without_notes = [entry for entry in entries if entry[0] != format.NOTE]
            assert unpack_all(b"".join(payloads(again, ChunkKind.TICKS))) == without_notes
