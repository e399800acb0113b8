"""The rules alone, with no network. A test may set its scene by changing `run.world`."""

import pytest
from towers import Towers

import truetick as tt

from rules.balance import BLAST_SECONDS, FIRST_BAG, LIVES, XP_FOR_WINNING, XP_PER_WAVE, Breed, Design, Item
from rules.kinds import Defender, Hero, Loot, Monster, Phase, Progress, Round, Tower
from rules.level import CRYSTAL, GATES, centre_of, tile_at
from rules.messages import Blasted, Build, Controls, Leaked, Ready, Say, Sell, Upgrade
from rules.paths import paths_in

ANN = 1
BOB = 2
SITE = (19, 7)  # It is near the camp, where heroes start.


@pytest.fixture
def run():
    """Ann and Bob, in the break before the only wave."""
    with tt.Run(Towers, settings={"waves": 1}) as run:
        run.join("ann", saved={Progress: {"xp": 100}})
        run.join("bob")
        run.step()
        all_ready(run)
        yield run


def all_ready(run):
    for player in run.world.players:
        run.send(player, Ready(ready=True))
    run.step()


def refusal(run, player, command):
    """Send a command, and return why it was refused, or None."""
    run.send(player, command)
    run.step()
    return run.refusals[0].reason if run.refusals else None


def build(run, design, tile):
    return refusal(run, ANN, Build(design=design, column=tile[0], row=tile[1]))


def bag(run, player):
    return run.world.one(Defender, owner=player).bag


def slime_on(run, tile, hp=1000):
    x, y = centre_of(tile)
    return run.world.spawn(Monster, breed=Breed.SLIME, x=x, y=y, hp=hp, full_hp=hp)


def test_the_lobby_waits_for_all_who_are_still_there():
    with tt.Run(Towers) as run:
        run.join("ann")
        run.join("bob")
        run.step()
        assert build(run, Design.WALL, SITE) == "Wait for the round to begin"
        run.send(ANN, Ready(ready=True))
        run.step(ticks=5)
        assert run.world.one(Round).phase is Phase.LOBBY
        run.leave(BOB)
        run.step()
        assert run.world.one(Round).phase is Phase.BREAK


def test_a_tower_is_paid_for_and_a_refused_one_is_not(run):
    assert build(run, Design.FROST, SITE) is None
    assert build(run, Design.FROST, (20, 6)) == "Needs 1 gem"
    assert build(run, Design.WALL, SITE) == "There is no room"
    assert build(run, Design.WALL, CRYSTAL) == "There is no room"
    assert build(run, Design.WALL, (17, 9)) == "There is no room"  # That is a pond in the map.
    assert build(run, Design.WALL, (5, 5)) == "Walk closer"
    assert bag(run, ANN) == {Item.WOOD: 10, Item.STONE: 4, Item.GEM: 0}
    assert bag(run, BOB) == FIRST_BAG


def test_the_last_path_cannot_be_closed(run):
    for tile in ((21, 6), (22, 5), (22, 7)):
        assert build(run, Design.WALL, tile) is None
    assert build(run, Design.WALL, (23, 6)) == "That would close the last path"
    assert paths_in(run.world).route(GATES[0])[-2:] == [(23, 6), CRYSTAL]


def test_a_monster_cannot_be_walled_in(run):
    for tile in ((19, 7), (21, 7), (20, 6)):
        assert build(run, Design.WALL, tile) is None
    slime_on(run, (20, 7))
    assert build(run, Design.WALL, (20, 7)) == "A monster is in the way"
    assert build(run, Design.WALL, (20, 8)) == "That would close the last path"


def test_a_monster_walks_round_a_wall(run):
    walls = [(20, 5), (20, 6), (20, 7)]
    for tile in walls:
        assert build(run, Design.WALL, tile) is None
    slime = slime_on(run, (19, 6))
    events = []
    for _ in range(400):
        events += run.step()
        assert tile_at(slime.x, slime.y) not in walls
    assert events == [Leaked(lives=1)]
    assert run.world.one(Round).lives == LIVES - 1


def test_a_tower_shoots_the_leader_and_forgets_it_when_it_dies(run):
    build(run, Design.ARCHER, SITE)
    straggler = slime_on(run, (18, 6))
    leader = slime_on(run, (20, 6), hp=1)
    run.step()
    assert run.world.one(Tower).target == leader
    run.step(ticks=20)
    assert run.world.one(Tower).target is None
    assert straggler.hp == straggler.full_hp
    assert run.world.one(Defender, owner=ANN).kills == 1


def test_anybody_upgrades_but_only_the_builder_sells(run):
    build(run, Design.ARCHER, SITE)
    tower = run.world.one(Tower)
    assert refusal(run, BOB, Upgrade(tower=tower)) is None
    assert tower.level == 2
    assert refusal(run, BOB, Sell(tower=tower)) == "That is not your tower"
    run.send(ANN, Sell(tower=tower))
    assert refusal(run, BOB, Upgrade(tower=tower)) == "That tower is gone"
    assert bag(run, ANN)[Item.WOOD] == FIRST_BAG[Item.WOOD] - 2


def test_towers_outlast_their_builder_but_not_an_empty_room(run):
    build(run, Design.ARCHER, SITE)
    run.leave(ANN)
    run.step()
    assert len(run.world[Tower]) == 1
    run.leave(BOB)
    run.step()
    assert len(run.world[Tower]) == 0
    assert run.world.one(Round).phase is Phase.LOBBY


def test_loot_goes_to_everybody(run):
    hero = run.world.one(Hero, owner=BOB)
    run.world.spawn(Loot, item=Item.GEM, x=hero.x, y=hero.y, lasts=5)
    run.step(ticks=2)
    assert bag(run, ANN)[Item.GEM] == bag(run, BOB)[Item.GEM] == FIRST_BAG[Item.GEM] + 1


def test_a_blast_hurts_and_must_cool_down(run):
    slime = slime_on(run, SITE)
    run.step(ticks=5)
    assert [type(event) for event in run.step({ANN: Controls(blast=True)})] == [Blasted]
    assert slime.hp < slime.full_hp
    assert run.step({ANN: Controls(blast=True)}) == []
    run.step(ticks=BLAST_SECONDS * 60)
    assert [type(event) for event in run.step({ANN: Controls(blast=True)})] == [Blasted]


def test_chat_cannot_be_flooded(run):
    assert refusal(run, ANN, Say(text="hi")) is None
    assert refusal(run, ANN, Say(text="hi")) == "Not so fast"


def test_a_win_adds_experience_which_a_rematch_keeps(run):
    build(run, Design.ARCHER, SITE)
    state = run.world.one(Round)
    state.waiting = []
    all_ready(run)
    run.step()
    assert state.phase is Phase.WON
    all_ready(run)
    assert state.phase is Phase.BREAK
    assert len(run.world[Tower]) == 0
    assert bag(run, ANN) == FIRST_BAG
    assert run.world.one(Progress, owner=ANN).xp == 100 + XP_PER_WAVE + XP_FOR_WINNING


def test_the_last_life_loses_the_round(run):
    all_ready(run)
    run.world.one(Round).lives = 1
    slime_on(run, CRYSTAL)
    run.step()
    assert run.world.one(Round).phase is Phase.LOST
    assert run.world.one(Progress, owner=ANN).xp == 100
