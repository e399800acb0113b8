import inspect
import math

import mpmath
import numpy as np
import pytest

import truetick as tt

DICE = np.random.default_rng(1)
EDGES = np.arange(-8, 9) * math.pi / 4
ANGLES = np.concatenate(
    [DICE.uniform(-7, 7, 500), DICE.uniform(-1e6, 1e6, 200), EDGES, EDGES * 1e5, [-0.0, 1e-300]]
)
SPREAD = DICE.normal(size=(2, 700)) * 10.0 ** DICE.integers(-2, 3, (2, 700))
XS, YS = np.concatenate([SPREAD, [[1, 0, -1, 0, 1, 1e-140, 1e140], [0, 1, 0, -1, 1, 1e-140, -1]]], axis=1)
UNITS = np.concatenate([DICE.uniform(-1, 1, 500), 1 - 10.0 ** DICE.uniform(-16, 0, 100), [-1, 0, 1, 1e-200]])
POSITIVES = np.concatenate(
    [DICE.uniform(0.5, 2, 400), 10.0 ** DICE.uniform(-300, 300, 200), [1, 5e-324, 1 + 2**-52]]
)
POWERS = np.concatenate([DICE.uniform(-2, 2, 400), DICE.uniform(-708, 709, 200), [0, -708, 709]])


def ulps(value, true):
    return float(abs(mpmath.mpf(value) - true) / math.ulp(float(true)))


def both_ways(name, *arguments):
    """The results for scalars, which must have the very bits of those for arrays."""
    function = getattr(tt.math, name)
    rows = list(zip(*(column.tolist() for column in arguments), strict=True))
    scalars = [function(*row) for row in rows]
    assert np.array(function(*arguments)).T.tobytes() == np.array(scalars).tobytes()
    return zip(rows, scalars, strict=True)


@pytest.fixture(autouse=True)
def _many_digits():
    with mpmath.workdps(60):
        yield


@pytest.mark.parametrize(
    ("name", "arguments", "error"),
    [
        ("sin", [ANGLES], 2.5),
        ("cos", [ANGLES], 2.5),
        ("tan", [ANGLES], 4),
        ("asin", [UNITS], 4),
        ("acos", [UNITS], 4),
        ("atan", [XS], 3),
        ("atan2", [YS, XS], 3),
        ("exp", [POWERS], 1.5),
        ("log", [POSITIVES], 1.5),
        ("sqrt", [POSITIVES], 0.5),
        ("hypot", [XS, YS], 1.5),
    ],
)
def test_each_is_within_its_stated_error_of_mpmath(name, arguments, error):
    assert (
        max(ulps(value, getattr(mpmath, name)(*row)) for row, value in both_ways(name, *arguments)) <= error
    )


def test_pow_is_within_its_stated_error_and_exact_where_it_can_be():
    whole = DICE.integers(-70, 70, 300) * 1.0
    for bases, exponents in ((np.abs(XS[:400]), DICE.uniform(-20, 20, 400)), (XS[:300], whole)):
        for (x, y), value in both_ways("pow", bases, exponents):
            error = 1.5 * abs(y) if y % 1 == 0 and abs(y) <= 64 else 2 + 3 * abs(y * math.log(abs(x)))
            assert ulps(value, mpmath.power(x, y)) <= error
    cases = np.array(
        [[2, 10, 1024], [-3, 3, -27], [0, 0, 1], [0, 1.5, 0], [9, 0.5, 3], [2, -2, 0.25], [0.5, 5000.5, 0]]
    )
    assert [value for _, value in both_ways("pow", *cases.T[:2])] == cases[:, 2].tolist()


def test_sums_go_from_first_to_last_whatever_holds_them():
    values = DICE.normal(size=(101, 107)) * 10.0 ** DICE.integers(-8, 8, (101, 107))
    total = 0.0
    for value in values.ravel().tolist():
        total += value
    assert {tt.math.sum(v) for v in (values, np.asfortranarray(values), iter(values.ravel()))} == {total}
    assert abs(total - mpmath.fsum(values.ravel().tolist())) <= values.size * 2**-53 * np.abs(values).sum()
    assert tt.math.mean(values, axis=0).tolist() == [tt.math.mean(column) for column in values.T.tolist()]
    assert (tt.math.sum([0.1] * 10), tt.math.sum([]), tt.math.sum(np.empty(0))) == (0.9999999999999999, 0, 0)


def test_nested_lists_are_summed_along_the_axis_that_is_asked_for():
    assert (tt.math.sum([[1, 2], [3, 4]], -1).tolist(), tt.math.sum([[1, 2], [3, 4]])) == ([3, 7], 10)
    with pytest.raises(tt.GameError, match="no axis 2"):
        tt.math.mean([[1, 2]], 2)


def test_vectors_and_differences():
    x, y, angle = XS[:500], YS[:500], ANGLES[:500]
    for (one, other, turn), turned in both_ways("rotate", x, y, angle):
        assert abs(mpmath.mpc(*turned) - mpmath.mpc(one, other) * mpmath.expj(turn)) <= 6e-16 * math.hypot(
            one, other
        )
    for (one, other), unit in both_ways("normalize", x, y):
        assert ulps(unit[0], one / mpmath.hypot(one, other)) <= 3
    for (end, start), turn in both_ways("angle_diff", x, y):
        assert abs(turn - mpmath.arg(mpmath.expj(mpmath.mpf(end) - start))) <= 1e-15 * max(
            1, abs(end - start)
        )
    assert all(value == a + (b - a) * share for (a, b, share), value in both_ways("lerp", x, y, angle))
    clamped = both_ways("clamp", np.array([-1, -0.0, 5, 11]), np.zeros(4), np.full(4, 10.0))
    assert [value for _, value in clamped] == [0, 0, 5, 10]
    assert tt.math.wrap_diff(np.array([790, 10, 300]), 10, 800).tolist() == [-20, 0, 290]
    assert (tt.math.normalize(0, 0), tt.math.atan2(0, 0), tt.math.atan2(-0.0, -1)) == ((0, 0), 0, math.pi)


@pytest.mark.parametrize("kind", [np.float32, np.int8, np.uint64])
def test_the_type_of_a_number_has_no_say(kind):
    for name in ("sin", "tan", "exp", "log", "sqrt", "atan", "hypot", "atan2", "pow", "angle_diff"):
        function = getattr(tt.math, name)
        numbers = (100, 101)[: len(inspect.signature(function).parameters)]
        wanted = function(*map(float, numbers))
        assert (
            function(*(np.array([n], kind) for n in numbers)).tolist()
            == [function(*map(kind, numbers))]
            == [wanted]
        )


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, [math.nan]) for name in ("sin", "asin", "atan", "exp", "log", "sqrt")),
        ("cos", [1e7]),
        ("acos", [1.0000001]),
        ("atan2", [1, math.inf]),
        ("exp", [710]),
        ("log", [0]),
        ("sqrt", [-1]),
        *(
            ("pow", pair)
            for pair in ([-2, 0.5], [0, -1], [1e200, 2], [1e-200, -2], [10, 400.5], [2, math.inf])
        ),
    ],
)
def test_outside_its_domain_each_raises_and_never_gives_nan(name, arguments):
    for given in (arguments, [np.array([1.0, value]) for value in arguments]):
        with pytest.raises(tt.GameError, match=r"tt\.math\."):
            getattr(tt.math, name)(*given)
