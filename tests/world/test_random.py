import numpy as np
import pytest

import truetick as tt
from truetick.world.random import Random


def test_values_are_the_documented_mapping_of_pcg64_words():
    first, second = np.random.PCG64(42).random_raw(2).tolist()
    assert first == 14276969152011380360  # numpy promises this stream.
    random = Random(42)
    assert random.uniform(-3, 5) == (first >> 11) * (8 / 2**53) - 3
    assert random.integers(10, 17) == 10 + second % 7


@pytest.mark.parametrize(
    ("method", "bounds"),
    [("uniform", (-1.5, 7.1)), ("integers", (-5, 9)), ("integers", (-(2**63), 2**63 - 1))],
)
def test_an_array_equals_that_many_scalars(method, bounds):
    scalars, arrays = Random(1), Random(1)
    expected = [getattr(scalars, method)(*bounds) for _ in range(60)]
    assert getattr(arrays, method)(*bounds, size=(3, 20)).ravel().tolist() == expected
    assert all(bounds[0] <= value < bounds[1] for value in expected)


def test_the_seed_and_a_count_are_the_whole_state():
    random = Random(7)
    random.uniform(size=1000), random.choice("abc"), random.chance(0.5)
    assert Random(7, drawn=1002).uniform() == random.uniform()


def test_empty_ranges_are_refused():
    with pytest.raises(tt.GameError, match="low < high"):
        Random(1).integers(3, 3)
    with pytest.raises(tt.GameError, match="list or tuple"):
        Random(1).choice({1, 2})
