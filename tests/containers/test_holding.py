"""Declaring a List or a Dict, assigning it, and what one that was fetched earlier may do."""

import itertools

import numpy as np
import pytest

import truetick as tt
from truetick.testing import Rig

from tests.games import Team, game_with


class Hero(tt.Entity, rewind=True):
    cards = tt.List(tt.Int(min=0), 4)
    bag = tt.Dict(tt.Text(4), tt.Int(), 2, default={"log": 1})
    path = tt.List(tt.Value(), 3)
    walls = tt.Dict(tt.Value(), tt.Choice(Team, Team.BLUE), 3)


class Deal(tt.Command):
    cards = tt.List(tt.Int(), 4)
    bag = tt.Dict(tt.Text(4), tt.Int(), 2)


def game(**hooks):
    return game_with(entities=(Hero,), commands=(Deal,), **hooks)


@pytest.fixture
def world():
    return tt.Run(game()).world


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: tt.List(tt.Int, 3), r"needs brackets: write tt.Int\(\)"),
        (lambda: tt.List(int, 3), "takes a field, such as tt.Int"),
        (lambda: tt.List(tt.List(tt.Int(), 2), 3), "cannot hold a List. Use tt.Value"),
        (lambda: tt.Dict(tt.Int(), tt.Array(2), 3), "cannot hold an Array"),
        (lambda: tt.List(tt.Timer(), 3), "cannot hold a Timer"),
        (lambda: tt.Dict(tt.Ref(Hero), tt.Int(), 3), "key cannot be a Ref"),
        (lambda: tt.List(tt.Press(), 3), "cannot hold a Press"),
        (lambda: tt.List(tt.Int(visible="owner"), 3), "to the List itself"),
        (lambda: tt.Dict(tt.Int(was="old"), tt.Int(), 3), "to the Dict itself"),
        (lambda: tt.List(tt.Int(), 0), "max_length is 1 to 65536"),
        (lambda: tt.Dict(tt.Int(), tt.Int(), 2.0), "max_length is 1 to 65536"),
        (lambda: tt.List(tt.Int(), 3, [1]), "drop_oldest=True or False"),
        (lambda: tt.List(tt.Int(), 1, default=[1, 2]), "default of a List holds at most 1"),
        (lambda: tt.List(tt.Int(), 1, default=["a"]), "An item of the default of a List takes"),
        (lambda: type("Keys", (tt.Input,), {"held": tt.List(tt.Int(), 1)}), "Keys.held cannot be an input"),
        (lambda: tt.Setting(tt.List(tt.Int(), 1)), "Setting"),
    ],
)
def test_a_slip_in_a_declaration_is_named(declare, message):
    with pytest.raises(tt.GameError, match=message):
        declare()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("cards", [1, -1], "An item of Hero.cards takes at least 0, not -1"),
        ("cards", [1] * 5, "Hero.cards holds at most 4"),
        ("cards", itertools.count(), "Hero.cards holds at most 4"),
        ("cards", 3, "Hero.cards takes a list, not 3"),
        ("cards", None, "Hero.cards takes a list"),
        ("cards", {1: 2}, "Hero.cards takes a list"),
        ("path", "abc", "Hero.path takes a list"),
        ("path", {"a", "b"}, "does not take a set"),
        ("bag", {"too long": 1}, "A key of Hero.bag takes text of at most 4"),
        ("bag", {"a": 1, "b": 0.5}, "A value of Hero.bag takes a whole number"),
        ("bag", {"a": 1, "b": 2, "c": 3}, "Hero.bag holds at most 2"),
        ("bag", ["ab"], "Hero.bag takes a dict"),
    ],
)
def test_a_bad_whole_value_changes_nothing(world, name, value, message):
    hero = world.spawn(Hero, cards=[1])
    kept = getattr(hero, name)
    before = kept.copy()
    with pytest.raises(tt.GameError, match=message):
        setattr(hero, name, value)
    with pytest.raises(tt.GameError, match=message):
        world.spawn(Hero, **{name: value})
    assert (getattr(hero, name), len(world[Hero])) == (before, 1)
    kept.clear()  # It was not replaced, so it is still the hero's.
    assert not getattr(hero, name)


def test_one_field_can_be_in_two_containers_and_each_has_its_own_errors():
    digit = tt.Int(max=9)
    message = type("Two", (tt.Event,), {"first": tt.List(digit, 1), "second": tt.List(digit, 1)})
    with pytest.raises(tt.GameError, match=r"An item of Two\.first"):
        message(first=[10])


def test_items_and_keys_take_their_fields_form(world):
    hero = world.spawn(Hero, cards=np.arange(2), path=[[1, -0.0]])
    hero.walls[[3, 4]] = Team.RED
    assert repr((hero.cards, hero.path)) == "([0, 1], [(1, 0.0)])"
    assert (hero.walls[3, 4], hero.walls[[3, 4]], hero.walls[0, 0]) == (Team.RED, Team.RED, Team.BLUE)
    assert hero.walls.setdefault(1) is Team.BLUE
    assert list(hero.walls) == [(3, 4), 1]


def test_no_two_entities_share_a_value(world):
    mine = [1]
    first = world.spawn(Hero, cards=mine)
    second = world.spawn(Hero, cards=first.cards)
    mine.append(2)
    first.cards.append(3)
    first.bag["log"] += 1
    assert (first.cards, second.cards, second.bag, world.spawn(Hero).bag) == ([1, 3], [1], *[{"log": 1}] * 2)


def test_assigning_leaves_what_was_fetched_as_it_was(world):
    ann = world.spawn(Hero, cards=[1])
    bob = world.spawn(Hero, cards=[2])
    ann.cards, bob.cards = bob.cards, ann.cards
    assert (ann.cards, bob.cards) == ([2], [1])
    hand = ann.cards
    ann.cards += [3]
    hand.append(4)
    ann.cards = []
    assert (hand, ann.cards) == ([2, 3, 4], [])
    with pytest.raises(tt.GameError, match=r"Hero\.cards was given a new value"):
        hand.pop()
    hand = bob.cards
    world[Hero].cards = [9]
    assert (hand, bob.cards) == ([1], [9])
    with pytest.raises(tt.GameError, match="was given a new value"):
        hand.pop()


def test_a_loop_may_change_what_it_visits(world):
    hero = world.spawn(Hero, cards=[1, 1, 2], bag={"a": 0, "b": 0})
    for card in hero.cards:
        hero.cards.remove(card)
    for name, _count in hero.bag.items():
        del hero.bag[name]
    assert (hero.cards, hero.bag) == ([], {})


def test_it_is_shuffled_as_a_plain_list_is(world):
    hero = world.spawn(Hero, cards=range(4))
    twin = tt.Run(game()).world.random
    assert world.random.shuffle(hero.cards) == twin.shuffle([0, 1, 2, 3]) == hero.cards != [0, 1, 2, 3]
    assert world.random.choice(hero.cards) == twin.choice(list(hero.cards))


def test_it_follows_its_entity_as_rows_move_and_stops_when_that_is_gone(world):
    first, hero, last = (world.spawn(Hero, cards=[number]) for number in range(3))
    cards = hero.cards
    bag = hero.bag
    world.despawn(first)
    assert len(world[Hero].id) == 2  # That closes the gap.
    world.spawn_many(Hero, 50)  # That moves the rows to new buffers.
    cards.append(5)
    bag["axe"] = 1
    assert (hero.cards, hero.bag, last.cards, last.bag) == ([1, 5], {"log": 1, "axe": 1}, [2], {"log": 1})
    world.despawn(hero)
    for change in (cards.clear, bag.clear, hero.cards.clear):
        with pytest.raises(tt.GameError, match="was despawned"):
            change()
    assert cards == hero.cards == [1, 5]
    assert world[Hero].cards[0] == [2]


def test_a_column_is_set_whole_and_never_in_place(world):
    world.spawn_many(Hero, 2, cards=[1, 2], path=[(1, 2), (3, 4)], bag=[{"a": 1}, {}])
    world.spawn_many(Hero, 2, cards=[[1], (2, 3)], path=[[(1, 2)], []], bag={"b": 2})
    table = world[Hero]
    assert table.cards.tolist() == [[1, 2], [1, 2], [1], [2, 3]]
    assert table.path.tolist() == [[(1, 2), (3, 4)], [(1, 2), (3, 4)], [(1, 2)], []]
    assert table.bag.tolist() == [{"a": 1}, {}, {"b": 2}, {"b": 2}]
    with pytest.raises(ValueError, match="read-only"):
        table.cards[0] = [1]
    with pytest.raises(tt.GameError, match="or a column"):
        table.cards[0].append(1)
    for bad in ([[1], [2]], [[1], [2], [3], [-1]]):
        with pytest.raises(tt.GameError, match=r"Hero\.cards takes"):
            table.cards = bad
    table.cards = table.cards[::-1]
    assert [hero.cards for hero in table] == [[2, 3], [1], [1, 2], [1, 2]]
    table.cards = np.arange(8).reshape(4, 2)
    assert world.all(Hero)[3].cards == [6, 7]
    table.cards = []
    assert not any(table.cards)


def test_a_message_has_a_copy_that_cannot_change(world):
    hero = world.spawn(Hero, cards=[1])
    deal = Deal(cards=hero.cards, bag=hero.bag)
    hero.cards.append(2)
    assert repr(deal) == "Deal(cards=[1], bag={'log': 1})"
    assert {deal} == {Deal(cards=[1], bag={"log": 1})}
    assert deal.bag["axe"] == 0
    for change in (deal.cards.clear, deal.bag.clear):
        with pytest.raises(tt.GameError, match=r"of Deal\.\w+ cannot be changed"):
            change()


def test_one_that_a_hook_kept_can_be_changed_only_by_hooks_that_may_write():
    kept = []
    refused = set()

    def start(world):
        kept.append(world.spawn(Hero).cards)

    def step(world, inputs):
        kept[0][:] = [world.tick]

    def meddle(where):
        with pytest.raises(tt.GameError, match=r"Hero\.cards was fetched in a hook"):
            kept[0].clear()
        refused.add(where)
        return {}

    rig = Rig(game(start=start, step=step, visible=lambda world, player: meddle("visible")))
    rig.join(fps=10).on_frame = lambda frame: meddle("view")
    rig.run(0.3)
    assert refused == {"visible", "view"}
    assert rig.world.one(Hero).cards == [rig.world.tick]


def test_a_view_and_the_past_cannot_change_it():
    def step(world, inputs):
        for player in world.players:
            with pytest.raises(tt.GameError, match="gives the past"):
                world.seen_by(player).one(Hero).cards.append(1)

    rig = Rig(game(start=lambda world: world.spawn(Hero), step=step))
    client = rig.join(fps=10)
    rig.run(0.3)
    with pytest.raises(tt.GameError, match="Hero cannot be changed"):
        client.world.one(Hero).bag["log"] += 1
    assert client.world.one(Hero).bag == rig.world.one(Hero).bag == {"log": 1}
