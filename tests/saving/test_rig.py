"""Saved kinds on a rig, whose store is in memory."""

import pytest

import truetick as tt
from truetick.testing import Rig

from tests.saving.market import START_XP, Give, Market, Progress


def xp_of(rig, client):
    return rig.world.one(Progress, owner=client.player).xp


def test_a_client_starts_with_the_values_given_and_the_recording_verifies(tmp_path, verified):
    rig = Rig(Market, record=tmp_path / "run.ttr")
    ann = rig.join("ann", saved={Progress: {"xp": 5}})
    bob = rig.join("bob")
    rig.run(1)
    assert (xp_of(rig, ann), xp_of(rig, bob)) == (5, START_XP)
    assert bob.world.one(Progress, owner=ann.player).xp == 5
    rig.close()
    assert verified(tmp_path / "run.ttr", Market) == 20


def test_a_profile_comes_back_with_what_its_leave_wrote():
    rig = Rig(Market)
    ann = rig.join(profile="ann")
    bob = rig.join()
    rig.run(0.5)
    ann.send(Give(player=bob.player, xp=10))
    rig.run(0.1)
    ann.disconnect()
    again = rig.join(profile="ann")
    rig.run(0.5)
    assert (again.player, xp_of(rig, again), xp_of(rig, bob)) == (3, START_XP - 11, START_XP + 11)


def test_values_that_do_not_fit_are_refused_at_the_call():
    rig = Rig(Market)
    with pytest.raises(tt.GameError, match="xp"):
        rig.join(saved={Progress: {"xp": "much"}})
    with pytest.raises(tt.TruetickError, match="spectator"):
        rig.join(saved={Progress: {"xp": 1}}, spectate=True)
    rig.join(profile="ann")
    rig.run(0.5)
    with pytest.raises(tt.TruetickError, match="already"):
        rig.join(profile="ann", saved={Progress: {"xp": 1}})
    assert len(rig.clients) == 1
