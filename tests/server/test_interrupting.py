"""The watchdog's parts, within this process."""

import sys
import threading

import pytest

from truetick.errors import GameCrash, Hung
from truetick.simulation.record import TickRecord
from truetick_server.hosting.effort import RUNNABLE, Effort, Reading
from truetick_server.hosting.interrupting import Interruption, hook_call
from truetick_server.hosting.watchdog import Watchdog
from truetick_server.storage.running import RunningNote

from tests.games import game_with, simulate
from tests.server import hanging


@pytest.fixture
def note():
    note = RunningNote()
    note.store(None)
    yield note
    note.close()


@pytest.mark.parametrize("way", ["spin", "swallow", "swallow and return"])
def test_a_hook_is_interrupted_with_no_signal_as_on_windows_or_in_a_resume(note, way):
    simulation = simulate(game_with(step=lambda *_: hanging.WAYS[way]()))
    outcome = []

    def run():
        trace = sys.gettrace()
        with note.room("bad", 1), pytest.raises(GameCrash) as crash:
            simulation.advance(TickRecord(1))
        outcome.extend([type(crash.value.error), sys.gettrace() is trace])

    watchdog = Watchdog(note, 0.05)
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(20)
    watchdog.close()
    assert outcome == [Hung, True]


def test_a_packaged_program_is_told_what_it_lacks_and_is_not_run_again(note, monkeypatch, caplog):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    Watchdog(note, 10).close()
    assert "may hang the server: a packaged program" in caplog.text


@pytest.mark.parametrize(
    ("readings", "seconds"),
    [
        pytest.param([(0.1, 0.1, RUNNABLE), (0.2, 0.2, RUNNABLE)], 0.2, id="running"),
        pytest.param([(0.1, 0, "S"), (0.2, 0, "S")], 0.2, id="waiting"),
        pytest.param([(5, 0.01, RUNNABLE), (10, 0.02, RUNNABLE)], 0.02, id="starved"),
        pytest.param([(5, 0, "T"), (10, 0, "T")], 0, id="stopped"),
        pytest.param([(60, 0, "S")], 0.2, id="frozen with whoever looks"),
        pytest.param([(60, 60, RUNNABLE)], 1, id="in a paused virtual machine"),
        pytest.param([(0.1, 0.8, RUNNABLE)], 0.1, id="on eight cores"),
    ],
)
def test_only_the_time_that_a_hook_really_had_counts(readings, seconds):
    effort = Effort(2, Reading(0, 0, RUNNABLE))
    for reading in readings:
        effort.add(Reading(*reading))
    assert effort.seconds == pytest.approx(seconds)


def test_an_interruption_that_comes_just_too_late_is_not_raised_in_the_engine(monkeypatch):
    in_hook, may_return, has_returned, was_sent = (threading.Event() for _ in range(4))
    simulation = simulate(game_with(step=lambda *_: in_hook.set() or may_return.wait(20)))
    outcome = []

    def run():
        with pytest.raises(GameCrash):
            simulation.advance(TickRecord(1))
        has_returned.set()
        was_sent.wait(20)
        outcome.append("went on")

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    in_hook.wait(20)
    interruption = Interruption(thread.ident, hook_call(sys._current_frames()[thread.ident]), 1)
    look = interruption._games_frames

    def look_and_lose_the_processor(top):
        frames = look(top)
        may_return.set()
        has_returned.wait(20)
        return frames

    monkeypatch.setattr(interruption, "_games_frames", look_and_lose_the_processor)
    interruption.insist()
    was_sent.set()
    thread.join(20)
    assert outcome == ["went on"]
