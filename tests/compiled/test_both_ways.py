"""The whole engine, with the compiled module and without it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import truetick
from truetick import compiled

from tests.processes import environment, run

needs_the_module = pytest.mark.skipif(not compiled.IS_COMPILED, reason=f"ticks run in {compiled.IN_USE}")


def test_ci_has_the_module_unless_it_has_turned_it_off():
    if not os.environ.get("CI"):
        pytest.skip("the module is optional outside CI")
    assert (os.environ.get("TRUETICK_PURE") != "1") == compiled.IS_COMPILED, compiled.IN_USE


@needs_the_module
@pytest.mark.parametrize("seeds", [(0, 4), pytest.param((4, 28), marks=pytest.mark.slow)])
def test_both_give_the_same_bytes_frames_and_errors(seeds):
    def told(pure):
        command = [sys.executable, "-X", "utf8", "-m", "tests.compiled.stories", *map(str, seeds)]
        return subprocess.check_output(command, env=environment(TRUETICK_PURE=pure)).splitlines()

    quick, plain = told("0"), told("1")
    assert (quick[0], plain[0]) == (b"compiled", b"plain")
    assert sum(b"GameError" in line for line in plain) > 50
    for line, plain_line in zip(quick[1:], plain[1:], strict=True):
        assert line == plain_line


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        pytest.param("0", "the compiled module", marks=needs_the_module),
        (" True ", "plain Python, because TRUETICK_PURE"),
    ],
)
def test_a_server_says_which_it_has(setting, said, tmp_path):
    done = run("serve", "pong", "--port=0", "--ticks=1", "--no-record", cwd=tmp_path, TRUETICK_PURE=setting)
    assert f"ticks run in {said}" in done.stderr


@needs_the_module
def test_a_module_that_is_stale_broken_or_missing_is_not_used(tmp_path):
    def in_use():
        command = [sys.executable, "-c", "import copied; print(copied.IN_USE)"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment(), text=True)

    folder = shutil.copytree(Path(truetick.__file__).with_name("compiled"), tmp_path / "copied")
    assert "the compiled module\n" in in_use()
    with (folder / "slots.pxi").open("a") as file:
        file.write("\n")
    assert "out of date" in in_use()
    module = folder / Path(compiled._module.__file__).name
    module.write_bytes(b"not a library")
    assert "does not load" in in_use()
    module.unlink()
    assert "without a C compiler" in in_use()
