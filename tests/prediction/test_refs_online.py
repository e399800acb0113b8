"""Refs between a server and its clients, and in the tools."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

import truetick as tt
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick.rules.schema import Schema
from truetick.simulation.stored_values import message_from, message_values
from truetick.testing import Network, Rig
from truetick_server.http.typed_commands import typed_command

from tests.prediction import ref_games
from tests.prediction.ref_games import Aim, Aimed, Cull, Deer, Dropped, Hunt, Hunter, Keys, Trap, Wanted
from tests.test_docs import MAKING, python_in

GAME = f"--game={ref_games.__file__}"


def hunters(count=1):
    rig = Rig(Hunt)
    clients = [rig.join(network=Network(lag=0.1), fps=30) for _ in range(count)]
    rig.run(0.5)
    return rig, *clients


def test_a_client_reads_none_for_what_it_does_not_see():
    rig, ann, bob = hunters(2)
    far = rig.world.get(Deer, 2)
    rig.world.one(Hunter, owner=ann.player).prey = far
    rig.run(0.3)
    for client in (ann, bob):
        assert client.world.one(Hunter, owner=ann.player).prey is None
        assert client.world[Deer].id.tolist() == [1]
    assert ann.world.one(Hunter, owner=ann.player).plan.x == 50
    with pytest.raises(tt.GameError, match="visible='owner'"):
        _ = bob.world.one(Hunter, owner=ann.player).plan
    far.x = 60
    rig.run(0.3)
    assert bob.world.one(Hunter, owner=ann.player).prey.x == 60


def test_a_command_reaches_only_what_its_sender_sees():
    rig, ann = hunters()
    hunter_id = rig.world.one(Hunter).id
    for forged in (2, hunter_id, 999, 2**63 - 1, None):  # Unseen, of another kind, and never spawned.
        ann.send(Aim(deer=forged))
    ann.send(Aim(deer=ann.world.one(Deer)))
    rig.run(0.4)
    assert len(ann.refusals) == 5
    assert rig.world.one(Hunter).prey.id == 1
    assert [event.deer.x for event in (*ann.events, *rig.events)] == [50, 50]

    for deer_id in (2, 1, 1):  # The server sees everything. The last is gone by its turn.
        rig.send(Cull(deer=deer_id))
    rig.run(0.3)
    assert (len(rig.world[Deer]), len(rig.refusals)) == (0, 1)
    assert ann.world.one(Hunter).prey is None


def test_refs_to_and_from_a_predicted_spawn_hold_as_its_id_changes():
    rig, ann = hunters()
    frames = []
    ann.on_frame = frames.append
    presses = iter([Keys(drop=True)])
    ann.controls = lambda frame: next(presses, Keys())
    rig.run(0.6)
    with_trap = [frame for frame in frames if len(frame.world[Trap])]
    assert len({frame.world.one(Trap).id for frame in with_trap}) > 1
    for frame in with_trap:
        hunter = frame.world.one(Hunter)
        assert hunter.trap is frame.world.one(Trap)
        assert hunter.trap.setter is hunter
        assert frame.changed(hunter, "trap") == (frame is with_trap[0])
    (dropped,) = ann.events
    assert isinstance(dropped, Dropped)
    assert dropped.trap is with_trap[0].world.one(Trap)


def test_a_service_and_an_operator_deal_in_ids():
    schema = Schema.of(Hunt)
    with tt.Run(Hunt) as run:
        stored = json.dumps(message_values(Wanted(deer=run.world.get(Deer, 2))))
    assert message_from(schema.events, "Wanted", json.loads(stored)).deer == 2
    assert message_from(schema.events, "Wanted", message_values(Wanted())).deer is None
    assert typed_command(schema, "Cull", ["deer= 2"]) == Cull(deer=2)
    assert typed_command(schema, "Cull", ["deer=None"]) == Cull()
    with pytest.raises(tt.GameError, match="kind Deer, its id, or None"):
        typed_command(schema, "Cull", ["deer=-1"])


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Ann aims at the unseen deer on tick 2, and at the other on tick 3."""
    path = tmp_path_factory.mktemp("refs") / "hunt.ttr"
    with tt.Run(Hunt, record=path) as run:
        ann = run.join("ann")
        run.step()
        for deer in reversed(run.world.all(Deer)):
            run.send(ann, Aim(deer=deer))
            events = run.step()
        assert events[0].deer is deer
        run.step(ticks=10)
    return path


def test_the_tools_follow_refs(recorded, call):
    with Recording(recorded, Hunt) as recording:
        (moment,) = recording.find("Aimed.deer == 1")
        assert moment.events[0].deer is moment.commands[0][1].deer is moment.world.get(Deer, 1)
        assert next(recording.find("any(h.prey and h.prey.x == 50 for h in Hunter)")).tick == moment.tick
        playback = Playback(recording, 0, 10)
        shown = [event for _ in range(9) for event in playback.advance(1 / 60).events]
        assert [(type(event), event.deer.x) for event in shown] == [(Aimed, 50)]
    assert '"prey": 1' in json.dumps(json.loads(call("state", recorded, GAME, "--tick=8", "--json")[1]))
    changes = json.loads(call("trace", recorded, "Hunter.prey", GAME, "--json")[1])["changes"]
    assert [(one["value"], one["hooks"]) for one in changes] == [(0, ["join"]), (1, ["command"])]
    assert call("export", recorded, GAME, "--kind=Aim", "-o", "aim.csv")[0] == 0
    assert [line.split(",")[-1] for line in Path("aim.csv").read_text().split()] == ["deer", "2", "1"]


def test_a_recording_verifies_after_the_kind_and_the_ref_are_renamed(recorded, call, tmp_path):
    source = Path(ref_games.__file__).read_text(encoding="utf-8").replace("Deer", "Elk")
    source = source.replace("class Elk(tt.Entity)", 'class Elk(tt.Entity, was="Deer")')
    source = source.replace("prey = tt.Ref(Elk)", 'game = tt.Ref(Elk, was="prey")').replace(".prey", ".game")
    (tmp_path / "elk.py").write_text(source)
    with Recording(recorded, tmp_path / "elk.py") as recording:
        moment = recording.seek(10)
        assert moment.matches
        assert moment.world.one("Hunter").game.x == 50


@pytest.mark.slow
def test_the_check_passes_and_its_players_aim_at_real_deer(call, tmp_path):
    source = Path(ref_games.__file__).read_text(encoding="utf-8")
    (tmp_path / "hunt.py").write_text(source.replace("world.despawn(command.deer)", "command.deer.x %= 200"))
    status, out, err = call("check", tmp_path / "hunt.py")
    assert status == 0
    assert "warning" not in out + err


def guide_example(name):
    """The names that the example with that game defines, in the guide to fields."""
    (code,) = [code for code in python_in(MAKING / "fields.md") if f"class {name}(" in code]
    names = {"__name__": __name__}
    exec(code, names)
    return SimpleNamespace(**names)


def test_the_guides_tower_kills_what_it_is_aimed_at():
    guide = guide_example("Siege")
    run = tt.Run(guide.Siege)
    ann = run.join()
    leader, follower = run.world.all(guide.Monster)
    for _ in range(2):
        run.send(ann, guide.Aim(monster=leader))
        run.step(ticks=3)
    assert (leader.alive, follower.leader) == (False, None)
    assert [refusal.reason for refusal in run.refusals] == ["That monster is gone."]


def test_the_guides_miners_are_drawn_on_their_lift():
    guide = guide_example("Shaft")
    rig = Rig(guide.Shaft)
    ann, _ = (rig.join(network=Network(lag=0.15), fps=20) for _ in range(2))
    rig.run(0.8)
    assert [miner.lift.y - miner.y for miner in ann.world[guide.Miner]] == pytest.approx([20, 20], abs=0.01)
