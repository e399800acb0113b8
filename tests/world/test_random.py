from collections import Counter
from statistics import NormalDist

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
    [
        ("uniform", (-1.5, 7.1)),
        ("integers", (-5, 9)),
        ("integers", (-(2**63), 2**63 - 1)),
        ("normal", (-99, 2.5)),
        ("chance", (0.3,)),
    ],
)
def test_an_array_equals_that_many_scalars(method, bounds):
    scalars, arrays = Random(1), Random(1)
    expected = [getattr(scalars, method)(*bounds) for _ in range(60)]
    assert getattr(arrays, method)(*bounds, size=(3, 20)).ravel().tolist() == expected
    assert method in ("normal", "chance") or all(bounds[0] <= value < bounds[1] for value in expected)


def test_the_seed_and_a_count_are_the_whole_state():
    random = Random(7)
    random.uniform(size=1000), random.choice("abc"), random.chance(0.5)
    assert Random(7, drawn=1002).uniform() == random.uniform()


def test_empty_ranges_are_refused():
    with pytest.raises(tt.GameError, match="low < high"):
        Random(1).integers(3, 3)
    with pytest.raises(tt.GameError, match="list or tuple"):
        Random(1).choice({1, 2})


def test_each_has_the_distribution_that_it_should():
    random, count = Random(3), 40_000
    normal = np.sort(random.normal(5, 2, size=count))
    for share in (0.001, 0.1, 0.5, 0.84, 0.999):
        assert NormalDist(5, 2).cdf(normal[int(share * count)]) == pytest.approx(
            share, abs=0.02 * (share * (1 - share)) ** 0.5
        )
    chosen = Counter(random.choice("abcd", count, weights=[1, 0, 3, 0]))
    assert (set(chosen), chosen["c"] / count) == ({"a", "c"}, pytest.approx(0.75, abs=0.01))
    orders = Counter(tuple(random.shuffle([1, 2, 3])) for _ in range(3000))
    assert (len(orders), min(orders.values()) > 430) == (6, True)


def test_a_shuffle_is_in_place_and_alike_for_lists_and_arrays():
    cards, column = list(range(52)), np.arange(52)
    Random(1).shuffle(cards), Random(1).shuffle(column)
    assert column.tolist() == cards != sorted(cards)
    with pytest.raises(tt.GameError, match=r"Give it list"):
        Random(1).shuffle((1, 2))


def test_no_two_values_share_a_draw():
    assert len(set(Random(1).normal([0, 0], 1))) == len(set(Random(1).uniform([0, 0], (1, 1)))) == 2
    with pytest.raises(tt.GameError, match="cannot fit"):
        Random(1).normal(np.zeros((2, 1)), size=3)
    with pytest.raises(tt.GameError, match="Name weights="):
        Random(1).choice([1, 2], [9, 1])


def test_the_stream_is_pinned():
    random = Random(42)
    assert [
        random.uniform(),
        random.integers(1000),
        random.normal(),
        random.choice("abcdefgh"),
        random.choice("abc", 4, weights=[1, 2, 3]),
        random.shuffle([1, 2, 3, 4, 5]),
        random.chance(0.5, 4).tolist(),
    ] == [
        0.7739560485559633,
        585,
        -0.5039968786405052,
        "f",
        ["a", "c", "c", "c"],
        [1, 3, 2, 5, 4],
        [False, True, True, False],
    ]
