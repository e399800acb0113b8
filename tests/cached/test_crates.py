"""The crates example, with real pymunk. `python -m tests.benchmarks crates` does the same at full length."""

import pytest

from truetick.checking.check import run_check

from tests.benchmarks import physics

pytestmark = pytest.mark.slow


def test_seeks_clips_and_a_resume_after_a_kill_match_the_live_game():
    figures = physics.shoved(seconds=35, seeks=5, clips=2)
    assert figures["ticks that verify"] == figures["ticks"]
    assert (figures["seeks that match"], figures["clips that verify"]) == (5, 2)
    assert figures["recorded ticks that the resume lost"] == 0
    assert figures["the resumed world matches"]
    assert figures["both parts verify as a chain"]


def test_the_stack_stands_through_drops():
    assert physics.drift_when_left_alone(65) < 10


def test_the_check_finds_no_fault(tmp_path):
    findings = run_check(physics.CRATES, 0, 8, 2, {}, tmp_path).findings
    # Whether pymunk's arithmetic depends on the CPU is up to this machine's C library.
    assert [finding for finding in findings if finding.cause != "cached cpu"] == []
