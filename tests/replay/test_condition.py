"""Which errors of an expression mean that something is absent on that tick, and which are mistakes."""

import pytest

import truetick as tt
from truetick.replay.condition import Condition, ExpressionError
from truetick.replay.moment import Moment
from truetick.rules.schema import Schema

from tests.games import Team


class Ship(tt.Entity):
    hp = tt.Int(3)
    team = tt.Choice(Team)
    target = tt.Ref("Ship")
    cargo = tt.List(tt.Int(), 4)


class Rock(tt.Entity):
    size = tt.Int()


class Space(tt.Game):
    entities = (Ship, Rock)

    def join(self, world, player):
        world.spawn(Ship, owner=player)


@pytest.fixture(scope="module")
def moments():
    """A tick with three ships and no rock, and the tick before it, with two ships."""
    run = tt.Run(Space)
    run.join()
    run.join()
    run.step()
    before = Moment._of(run._simulation, None)
    run.join()
    run.step()
    return Moment._of(run._simulation, None), before


@pytest.mark.parametrize(
    "expression",
    [
        "Rock.size.min() < 0",
        "Rock.size.argmax()",
        "max(rock.size for rock in Rock)",
        "next(iter(Rock))",
        "Rock.size[0]",
        "world.all(Rock)[0]",
        "world.one(Rock).size",
        "world.one(Ship, owner=9).hp",
        "world.get(Ship, 99).hp",
        "any(ship.target.hp for ship in Ship)",
        "any(ship.cargo[0] for ship in Ship)",
        "inputs[9]",
        "players[9].connected",
        "len(Ship) / len(Rock)",
        "Ship.hp > Rock.size",
        "Ship.hp < before[Ship].hp",
    ],
)
def test_it_is_false_where_something_is_absent(moments, expression):
    condition = Condition(expression, Schema.of(Space), None)
    assert not condition.holds(*moments)
    assert "on tick 2" in condition.latest_error


@pytest.mark.parametrize(
    "expression",
    [
        "world.one(Ship).hp",
        "world['Shp']",
        "world.random.chance(1)",
        "world.cached(len)",
        "world.spawn(Rock)",
        "world.get(Ship, 'one')",
        "Ship[0].hp",
        "Ship.hp.minimum()",
        "Ship.hp[0, 1]",
        "Ship.hp[0.5]",
        "Ship.hp > np.zeros(2)",
        "players[1].nmae",
        "players['ann']",
        "int(players[1].name)",
        "np.nothing",
        "2.0 ** 9999",
    ],
)
def test_any_other_error_is_raised_at_once(moments, expression):
    with pytest.raises(ExpressionError, match=r"raised \w+ on tick 2"):
        Condition(expression, Schema.of(Space), None).holds(*moments)


def test_without_the_rules_the_advice_needs_no_name_from_them():
    schema = Schema.build(Schema.of(Space).describe())
    with pytest.raises(tt.TruetickError, match="give --game"):
        Condition("Ship.team == Team.RED", schema, None)
    with pytest.raises(tt.TruetickError, match=r"one\.team\.name == 'RED'"):
        Condition("Ship.team == 'RED'", schema, None)
