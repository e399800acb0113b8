"""On a link that loses packets, a client repeats each change and sends it earlier, and only there."""

import pytest

from truetick.protocol.client.loss_meter import LossMeter
from truetick.protocol.client.uplink import Uplink
from truetick.testing import Network

from tests.benchmarks import lossy
from tests.benchmarks.firing_range import Controls

ONE_WAY = 0.04


class Link:
    """An uplink whose inputs all take the same time, but for those that the test holds up."""

    def __init__(self, *, predicts=True, one_way=ONE_WAY, frames_behind=6):
        self.uplink = Uplink(Controls, 60, 30, one_way)
        self.predicts, self.one_way, self.frames_behind, self.frame = predicts, one_way, frames_behind, 0

    @property
    def now(self):
        return self.frame / 60

    @property
    def lead(self):
        return self.uplink.time / 60 - self.now

    def run(self, seconds, *, run=0, first_held=0.0):
        """Return the inputs that were sent."""
        sent = []
        for _ in range(round(seconds * 60)):
            self.frame += 1
            self.uplink.sample(Controls(run=run), self.frame - self.frames_behind)
            self.uplink.loss.note_snapshot(self.now)
            if due := self.uplink.advance(self.now, self.frame, 0, predicts=self.predicts):
                arrives = self.now + self.one_way + (0 if sent else first_held)
                self.uplink.measure(due.tick, due.tick / 60 - arrives, self.one_way, self.now)
                sent.append(due)
        return sent

    def lose(self, count):
        self.run(2)
        for _ in range(count):
            self.run(2, first_held=2 * self.one_way + 0.11)
        self.run(5)
        return self


def test_a_change_is_repeated_once_on_the_next_tick_but_only_after_a_loss():
    assert len(Link().lose(0).run(0.08, run=1)) == 1
    change, repeat = Link().lose(1).run(0.08, run=1)
    assert (repeat.tick, repeat.codes) == (change.tick + 1, change.codes)


def test_an_idle_player_sends_no_more_for_loss():
    assert len(Link().lose(3).run(10)) == pytest.approx(len(Link().lose(0).run(10)), abs=2)


def test_the_lead_grows_by_a_repair_while_losses_are_frequent():
    clean = Link().lose(0).lead
    assert Link().lose(2).lead == pytest.approx(clean)
    link = Link().lose(3)
    assert link.lead == pytest.approx(clean + 0.11, abs=0.003)
    link.run(32)
    assert link.lead == pytest.approx(clean, abs=0.003)
    assert len(link.run(0.08, run=1)) == 1
    assert link.lose(1).lead == pytest.approx(clean, abs=0.003)


@pytest.mark.parametrize("case", [{"predicts": False}, {"one_way": 0.1}])
def test_no_lead_is_added_without_prediction_or_far_from_the_server(case):
    assert Link(**case).lose(3).lead == pytest.approx(Link(**case).lose(0).lead)


def test_added_lead_stays_within_the_reach_of_lag_compensation():
    assert Link(frames_behind=21).lose(3).lead + 21 / 60 == pytest.approx(0.45, abs=0.003)
    assert Link(frames_behind=30).lose(3).lead == pytest.approx(Link().lose(0).lead)


def test_a_series_of_held_inputs_is_one_loss():
    meter = LossMeter(60, 30)
    for step in range(10):
        meter.add(0.15, 0.08, step / 10, step / 10 + 0.2)
    assert meter.is_lossy(2)
    assert meter.repair_seconds(2) == 0


def test_an_input_that_is_held_up_along_with_the_snapshots_is_no_loss():
    meter = LossMeter(60, 30)
    meter.note_snapshot(1.0)
    meter.note_snapshot(1.2)
    meter.add(0.15, 0.08, 1.05, 1.3)
    assert not meter.is_lossy(1.3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "network", [Network(lag=0.15, jitter=0.03), Network(lag=0.08, stall=0.2, stall_every=2)], ids=str
)
def test_jitter_and_stalls_are_not_taken_for_loss(network):
    figures = lossy.on_rig(network, players=1, seconds=30)
    assert figures["messages up a second"] < 11.5  # It is 14 with repeats.


@pytest.mark.slow
def test_few_inputs_are_late_at_two_percent_loss():
    figures = lossy.on_rig(Network(lag=0.08, loss=0.02), players=1, seconds=180)
    assert figures["changed inputs late, %"] < 2
    assert figures["own corrections a minute"] < 10
