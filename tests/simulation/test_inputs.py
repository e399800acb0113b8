import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick as tt

from tests.games import Blank, Keys, Team, advance, simulate

finite = st.floats(-1e6, 1e6) | st.floats(-1, 1)
keys = st.builds(
    Keys,
    move=finite,
    boost=st.booleans(),
    aim=finite,
    team=st.sampled_from(Team),
    zoom=finite,
    slot=st.integers(1, 9),
)


def test_minus_one_zero_and_one_are_exact_and_the_rest_is_clamped():
    assert [Keys(move=value).move for value in (-7, -1, 0, 1, 7)] == [-1, -1, 0, 1, 1]
    assert [Keys(zoom=value).zoom for value in (-99, -1, 0, 1, 99)] == [-10, -1, 0, 1, 10]
    assert Keys(move=0.3).move == round(0.3 * 32767) / 32767
    with pytest.raises(tt.GameError, match=r"Keys\.move takes a finite number"):
        Keys(move=math.nan)


@given(st.floats(-1e3, 1e3), st.floats(1e-3, 1e4), finite)
def test_a_bounded_float_fits_16_bits_and_stays_in_bounds(low, span, value):
    kind = type("Dial", (tt.Input,), {"dial": tt.Float(min=low, max=low + span)})
    coding, rounded = kind._codings["dial"], kind(dial=value).dial
    assert coding.high - coding.low < 2**16
    assert low <= rounded <= low + span
    assert abs(rounded - min(max(value, low), low + span)) <= span / 2**15
    assert kind._from_codes(kind(dial=value)._codes()).dial == rounded


@given(st.lists(keys, min_size=1, max_size=3), st.lists(st.integers(0, 4)) | st.none())
def test_columns_equal_the_players_own_inputs(held, owners):
    simulation = simulate(Blank)
    players = list(enumerate(held, start=1))
    advance(
        simulation,
        joins=tuple((p, "") for p, _ in players),
        inputs=tuple((p, k._codes()) for p, k in players),
    )
    inputs = simulation.inputs
    assert list(inputs.items()) == players
    assert inputs[0] == Keys()
    owners = list(inputs) if owners is None else owners
    columns = inputs[np.array(owners, np.int64)]
    for name in Keys._fields:
        assert getattr(columns, name).tolist() == [getattr(inputs[owner], name) for owner in owners]


@pytest.mark.parametrize(("field", "message"), [(tt.Float(), "needs bounds"), (tt.Text(3), "as a Command")])
def test_an_input_field_must_be_bounded(field, message):
    with pytest.raises(tt.GameError, match=message):
        type("Bad", (tt.Input,), {"value": field})
