"""A List or a Dict that holds Refs."""

import pytest

import truetick as tt
from truetick.rules.schema import Schema
from truetick.testing import Network, Rig

from tests.games import Keys, game_with


class Monster(tt.Entity, predicted="owner"):
    hidden = tt.Bool()
    pack = tt.List(tt.Ref("Monster"), 3)


class Tower(tt.Entity, predicted="owner"):
    targets = tt.List(tt.Ref(Monster), 3)
    slots = tt.Dict(tt.Text(5), tt.Ref(Monster), 2)


class Aim(tt.Command):
    targets = tt.List(tt.Ref(Monster), 3)


class Aimed(tt.Event):
    slots = tt.Dict(tt.Text(5), tt.Ref(Monster), 2)


def game(**hooks):
    return game_with(entities=(Monster, Tower), commands=(Aim,), events=(Aimed,), **hooks)


def test_an_item_is_the_entity_until_that_is_despawned():
    world = tt.Run(game()).world
    first, second = world.spawn(Monster), world.spawn(Monster)
    tower = world.spawn(Tower, targets=[second, first], slots={"left": first})
    targets = tower.targets
    targets.sort(key=lambda monster: monster.id)
    assert (targets[0] is first, second in targets, tower.slots["right"]) == (True, True, None)
    for bad in (tower, first.id):
        with pytest.raises(
            tt.GameError, match=r"An item of Tower\.targets takes an entity of the kind Monster"
        ):
            targets.append(bad)
    world.despawn(first)
    assert (targets, tower.slots) == ([None, second], {"left": None})
    assert (world[Tower].targets[0], world[Tower].slots[0]) == ([1, 2], {"left": 1})
    targets.remove(None)
    assert targets.pop() is second
    assert tower.slots.popitem() == ("left", None)


def test_despawning_what_has_gone_says_why_it_is_none_and_changes_nothing():
    world = tt.Run(game()).world
    first, second = world.spawn(Monster), world.spawn(Monster)
    tower = world.spawn(Tower, targets=[first, second])
    world.despawn(second)
    for gone in (tower.targets, tower.targets[1]):
        with pytest.raises(tt.GameError, match="A Ref reads None once its entity is gone"):
            world.despawn(gone)
    assert first.alive


def test_entities_that_hold_each_other_can_be_printed():
    world = tt.Run(game()).world
    monster = world.spawn(Monster)
    monster.pack = [monster]
    assert repr(monster).endswith("pack=[Monster(id=1)])")


def test_a_command_cannot_name_what_its_sender_does_not_see(tmp_path, verified):
    def start(world):
        world.spawn_many(Monster, 2, hidden=[False, True])
        world.spawn(Tower, targets=world.all(Monster))

    def command(world, player, command):
        world.spawn(Tower, targets=command.targets)
        world.emit(Aimed(slots={"first": command.targets[0]}))

    rules = game(
        start=start, command=command, visible=lambda world, player: {Monster: ~world[Monster].hidden}
    )
    rig = Rig(rules, record=tmp_path / "run.ttr")
    ann = rig.join(fps=20)
    rig.run(0.3)
    seen = ann.world.one(Monster)
    assert ann.world.one(Tower).targets == [seen, None]
    ann.send(Aim(targets=[seen, 2, 3]))  # The first id is the hidden monster's, and the second a tower's.
    rig.run(0.3)
    assert rig.world[Tower].targets[1] == [1, 0, 0]
    assert [event.slots for event in ann.events] == [{"first": seen}]
    rig.close()
    assert verified(tmp_path / "run.ttr", rules) == 36


def test_a_predicted_spawn_stays_in_the_list_when_the_server_gives_it_an_id():
    def control(world, inputs):
        for tower in world[Tower]:
            if inputs[tower.owner].fire:
                monster = world.spawn(Monster, owner=tower.owner)
                tower.targets.append(monster)
                tower.slots["last"] = monster

    rig = Rig(game(join=lambda world, player: world.spawn(Tower, owner=player), control=control))
    ann = rig.join(fps=20, network=Network(lag=0.2))
    rig.run(1)
    ids = []
    changes = []

    def watch(frame):
        tower = frame.world.one(Tower)
        ids.extend(monster.id for monster in tower.targets)
        changes.extend(name for name in ("targets", "slots") if frame.changed(tower, name))

    presses = iter([Keys(fire=True)])
    ann.controls = lambda frame: next(presses, Keys())
    ann.on_frame = watch
    rig.run(0.7)
    assert ids[0] != ids[-1] == rig.world.one(Monster).id
    assert changes == ["targets", "slots"]


def test_the_schema_checks_them_and_can_be_built_again():
    schema = Schema.of(game())
    assert Schema.build(schema.describe()).describe() == schema.describe()
    with pytest.raises(tt.GameError, match=r"Tower\.targets refers to Monster, which is not in"):
        Schema.of(game_with(entities=(Tower,)))
    kept = type("Kept", (tt.Entity,), {"pets": tt.List(tt.Ref(Monster), 1)}, saved=True)
    with pytest.raises(tt.GameError, match="a saved kind cannot hold a Ref"):
        Schema.of(game_with(entities=(Monster, kept)))
