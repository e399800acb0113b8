"""A field type that is added by the steps in docs/architecture.md reaches a client, and replays."""

from fractions import Fraction

import numpy as np
import pytest

import truetick as tt
from truetick import shapes
from truetick.rules import description
from truetick.testing import Rig
from truetick.world.fields import Field

from tests.games import game_with


class Ratio(Field):
    """Its value is something that msgpack cannot carry."""

    def __init__(self, *, visible="all"):
        super().__init__(0, visible)

    def clean(self, value):
        return Fraction(value)

    def to_plain(self, value):
        return value.as_integer_ratio()

    def from_plain(self, plain):
        numerator, denominator = shapes.array(plain, self.label, 2)
        return Fraction(shapes.integer(numerator, self.label), shapes.integer(denominator, self.label, 1))


def game_of(field):
    dial = type("Dial", (tt.Entity,), {"share": field, "secret": Ratio(visible="owner")})

    def join(world, player):
        world.spawn(dial, owner=player, share=Fraction(1, 3), secret=Fraction(2, 7))

    return dial, game_with(entities=(dial,), join=join)


def test_a_type_with_a_plain_form_of_its_own(monkeypatch, tmp_path, verified):
    monkeypatch.setitem(description._FIELD_TYPES, "Ratio", Ratio)
    dial, game = game_of(Ratio())
    rig = Rig(game, record=tmp_path / "run.ttr")
    ann = rig.join()
    rig.run(0.5)
    rig.close()
    assert (ann.world.one(dial).share, ann.world.one(dial).secret) == (Fraction(1, 3), Fraction(2, 7))
    assert verified(tmp_path / "run.ttr", game) == 30


def test_a_number_that_is_no_subclass_of_number_is_named():
    _, game = game_of(type("Colour", (Ratio,), {"dtype": np.dtype(np.int64)})())
    with pytest.raises(TypeError, match="Colour has a numeric dtype, so it must subclass Number"):
        Rig(game)
