"""Settings that have choices, and those that players may set."""

import pytest

import truetick as tt
from truetick.rules.setup import Setup

from tests.games import game_with


def value_of(setting, given):
    return Setup.of(game_with(it=setting), seed=0, settings={"it": given}).settings["it"]


@pytest.mark.parametrize("typed", ["ch\u00eane", " Che\u0302ne ", "CH\u00caNE"])
def test_a_choice_is_found_however_it_is_typed(typed):
    assert value_of(tt.Setting("pin", choices=["pin", "ch\u00eane"]), typed) == "ch\u00eane"


def test_choices_take_the_type_of_the_default():
    assert repr(value_of(tt.Setting(0.5, choices=(0.5, 2)), "2")) == "2.0"
    assert value_of(tt.Setting(2, choices=range(2, 9, 2)), 8) == 8


@pytest.mark.parametrize(
    ("setting", "given", "message"),
    [
        (tt.Setting("pine", choices=("pine", "oak")), "elm", "one of 'pine', 'oak', not 'elm'"),
        (tt.Setting("ab", choices=("ab", "AB")), "Ab", "one of"),
        (tt.Setting(1, choices=(1, 3)), 2, "one of 1, 3, not 2"),
        (tt.Setting(1, choices=(1, 3)), True, "a whole number"),
    ],
)
def test_any_other_value_is_refused(setting, given, message):
    with pytest.raises(tt.TruetickError, match=message):
        value_of(setting, given)


@pytest.mark.parametrize(
    ("default", "options", "message"),
    [
        ("a", {"choices": "ab"}, "a tuple of values"),
        (1, {"choices": 3}, "a tuple of values"),
        ("a", {"choices": ()}, "one of its choices"),
        (1, {"choices": (1, "2")}, "each choice"),
        (1, {"choices": (1, 2), "max": 2}, "either choices"),
        (1, {"set_by": "client"}, "set_by='server' or 'player'"),
        (1, {"set_by": "player", "visible": "server"}, "cannot be hidden"),
    ],
)
def test_a_slip_in_a_declaration_is_named(default, options, message):
    with pytest.raises(tt.GameError, match=message):
        tt.Setting(default, **options)
