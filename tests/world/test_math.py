import math

import numpy as np
import pytest

import truetick as tt

DICE = np.random.default_rng(1)
ANGLES = np.concatenate(
    [DICE.uniform(-7, 7, 500), DICE.uniform(-1e6, 1e6, 200), np.arange(-8, 9) * math.pi / 4]
)
XS, YS = np.concatenate(
    [
        DICE.normal(size=(2, 500)) * 10.0 ** DICE.integers(-4, 5, (2, 500)),
        [[0, 1, 0, -1, 0, 1], [0, 0, 1, 0, -1, 1]],
    ],
    axis=1,
)


@pytest.mark.parametrize(
    ("name", "arguments"), [("sin", [ANGLES]), ("cos", [ANGLES]), ("atan2", [YS, XS]), ("hypot", [XS, YS])]
)
def test_scalars_and_arrays_give_the_same_bits_and_match_the_standard_library(name, arguments):
    rows = list(zip(*(column.tolist() for column in arguments), strict=True))
    scalars = [getattr(tt.math, name)(*row) for row in rows]
    assert getattr(tt.math, name)(*arguments).tolist() == scalars
    assert scalars == pytest.approx([getattr(math, name)(*row) for row in rows], rel=1e-15, abs=1e-16)


def test_the_bits_are_pinned():
    assert [value.hex() for value in (tt.math.sin(1), tt.math.cos(100), tt.math.atan2(2, -3))] == [
        "0x1.aed548f090ceep-1",
        "0x1.b981dbf665fe0p-1",
        "0x1.46dc09ec29432p+1",
    ]


def test_the_rest():
    assert (tt.math.normalize(3, -4), tt.math.normalize(0, 0)) == ((0.6, -0.8), (0, 0))
    assert np.array(tt.math.normalize(np.array([3, 0]), np.array([-4, 0]))).tolist() == [[0.6, 0], [-0.8, 0]]
    assert tt.math.angle_diff(0.1, math.tau - 0.1) == pytest.approx(0.2)
    assert tt.math.clamp(np.array([-1, 5, 11]), 0, 10).tolist() == [
        tt.math.clamp(v, 0, 10) for v in (-1, 5, 11)
    ]
    assert tt.math.lerp(10, 20, 0.25) == 12.5
    with pytest.raises(tt.GameError, match="finite angle"):
        tt.math.sin(math.nan)
