import ast
import math
from pathlib import Path

import pytest

import truetick
import truetick_client
from truetick.games import arena
from truetick.games.arena import Beam, Controls, Hit, Match, Pickup, Pilot, Power, Rock, Said, Say, Ship
from truetick_client.games.arena_bot import ArenaBot

from tests.benchmarks.feel import BAD


@pytest.fixture
def duel(truetick_rig):
    """Two ships in an empty arena, 400 apart, with their shields down."""
    rig = truetick_rig("arena", settings={"rocks": 0, "kills_to_win": 1}, record=None)
    ann = rig.join("ann", network=BAD, fps=30)
    rig.run(0.2)
    bob = rig.join("bob", fps=10)
    rig.run(0.2)
    rig.world[Pilot].shield_until = 0
    rig.run(1)
    rig.world.despawn(rig.world[Pickup].id)
    for ship, x in zip(rig.world[Ship], (500, 900), strict=True):
        rig.world.teleport(ship, x=x, y=700)
    rig.run(0.6)
    return rig, ann, bob


@pytest.mark.slow
def test_bots_fight_and_the_recording_verifies(truetick_rig, tmp_path, verified):
    rig = truetick_rig("arena", seed=4)
    for seed in range(7):
        rig.join(fps=10).controls = ArenaBot(seed).controls
    rig.run(11)
    assert sum(rig.world[Pilot].kills) == sum(rig.world[Pilot].deaths) > 0
    assert verified(tmp_path / "rig-1.ttr", "arena") == 660


def test_flying_into_rocks_and_walls_while_firing_is_never_corrected(truetick_rig):
    rig = truetick_rig("arena", settings={"rocks": 40})
    client = rig.join(network=BAD, fps=30)
    client.controls = lambda f: Controls(
        dx=1, dy=math.sin(f.time), aim=f.time, fire=True, dash=f.world.tick % 50 < 2
    )
    rig.run(1.5)
    settled = client.vitals.corrections
    for _ in range(40):
        rig.run(0.1)
        ship = rig.world.one(Ship)
        assert all(math.hypot(ship.x - r.x, ship.y - r.y) > r.radius for r in rig.world[Rock])
    assert client.vitals.corrections == settled


def test_the_beam_hits_a_crossing_ship_where_it_was_drawn(duel):
    rig, ann, bob = duel
    bob.controls = Controls(dy=1)
    rig.run(0.8)
    drawn = ann.world.one(Ship, owner=bob.player)
    assert rig.world.one(Ship, owner=bob.player).y - drawn.y > 2 * arena.SHIP_RADIUS
    shots = iter([Controls(beam=True, aim=math.atan2(drawn.y - 700, drawn.x - 500))])
    ann.controls = lambda frame: next(shots, None)
    rig.run(0.6)
    assert [type(event) for event in ann.events] == [Beam, Hit]
    assert rig.world.one(Ship, owner=bob.player).hp == arena.FULL_HP - arena.BEAM_DAMAGE


def test_a_kill_wins_the_round_and_the_next_begins_afresh(duel):
    rig, ann, bob = duel
    ann.controls = Controls(fire=True)
    rig.run(2.6)
    match = bob.world.one(Match)
    assert (match.playing, match.winner, bob.world.one(Ship, owner=bob.player).hp) == (False, ann.player, 0)
    ann.disconnect()
    rig.run(arena.BREAK)
    assert (bob.world.one(Match).round, bob.world.one(Pilot).deaths, bob.world.one(Ship).hp) == (2, 0, 100)


def test_pickups_and_chat(duel):
    rig, ann, bob = duel
    ship = rig.world.one(Ship, owner=ann.player)
    ship.hp = 10
    for power in Power:
        rig.world.spawn(Pickup, x=ship.x, y=ship.y, power=power)
    ann.send(Say(text="hello"))
    ann.send(Say(text="again"))
    rig.run(0.5)
    assert (ship.hp, ship.shielded, ship.spread_left > 0) == (60, True, True)
    assert [event.text for event in bob.events if isinstance(event, Said)] == ["hello"]
    assert [refusal.reason for refusal in ann.refusals] == ["not so fast"]


def test_the_arena_uses_the_public_api_alone():
    games = Path(truetick_client.__file__).with_name("games")
    for path in [Path(arena.__file__), games / "arena_bot.py", *games.glob("arena_view/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("truetick"):
                assert node.module == "truetick_client" or ".games" in node.module, path
            elif isinstance(node, ast.Attribute):
                owner = getattr(node.value, "id", None)
                assert node.attr in truetick.__all__ or owner != "tt", path
                assert not node.attr.startswith("_") or owner == "self" or node.attr == "__init__", path
