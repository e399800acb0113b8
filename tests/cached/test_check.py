"""What `truetick check` makes of games that use `world.cached`."""

import linecache
import os
import subprocess
import sys

import pytest

from truetick.checking.check import plain_cpu, run_check

from tests.cached import broken, coasting

pytestmark = pytest.mark.slow


def findings(game, folder, seconds=20):
    return run_check(game, 0, seconds, 3, {}, folder).findings


def test_hidden_state_in_the_cache_is_no_fault(tmp_path):
    assert findings(coasting.Coasting, tmp_path, seconds=40) == []


@pytest.mark.parametrize(
    ("game", "cause", "fails"),
    [
        (broken.ForgetsThePlace, "rebuild jump", True),
        (broken.ForgetsTheSpeed, "rebuild jump", True),
        (broken.MovesOnlyWhatJoined, "rebuild stall", False),
    ],
)
def test_a_build_that_ignores_a_field_is_found_before_any_drop(game, cause, fails, tmp_path):
    (finding,) = findings(game, tmp_path)
    assert (finding.cause, finding.fails, finding.entity) == (cause, fails, 1)
    assert "Puck." in finding.problem


def test_what_only_a_hook_put_in_the_cache_is_found_with_its_line(tmp_path):
    (finding,) = findings(broken.AddsOnlyOnJoining, tmp_path)
    assert (finding.cause, finding.fails) == ("rebuild crash", True)
    assert linecache.getline(finding.file, finding.line).endswith("# AddsOnlyOnJoining\n")


def test_a_cached_librarys_arithmetic_is_a_warning(tmp_path):
    code = "import math; print(hash(tuple(math.exp(n / 9999) for n in range(9999))))"
    environments = (os.environ, os.environ | plain_cpu())
    if len({subprocess.check_output([sys.executable, "-c", code], env=env) for env in environments}) == 1:
        pytest.skip("this machine's libm has no fast path to switch off")
    found = findings(broken.InexactLibrary, tmp_path, seconds=2)
    assert [(finding.cause, finding.fails) for finding in found] == [("cached cpu", False)]
