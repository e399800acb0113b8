import pygame
import pytest
from cards import HAND, PAUSE, Cards, Draw, Pile, Play, Seat
from cards_bot import CardsBot
from cards_view import DECK, TOP, CardsView

import truetick as tt
from truetick_client import RigWindow


@pytest.fixture
def rig(truetick_rig):
    """Three players, just after the deal."""
    rig = truetick_rig(Cards, seed=1)
    for name in ("ann", "bob", "cat"):
        rig.join(name, fps=20)
    rig.run(PAUSE + 1)
    return rig


def on_turn(rig):
    return next(client for client in rig.clients if client.player == rig.world.one(Pile).turn)


def test_other_hands_and_the_deck_cannot_be_read(rig):
    ann, bob, _ = rig.clients
    assert len(ann.world.one(Seat, owner=ann.player).hand) == HAND
    theirs = ann.world.one(Seat, owner=bob.player)
    assert theirs.count == HAND
    with pytest.raises(tt.GameError, match="hand"):
        _ = theirs.hand
    with pytest.raises(tt.GameError, match="deck"):
        _ = ann.world.one(Pile).deck
    with pytest.raises(tt.GameError, match="hand"):
        _ = ann.world[Seat].hand


def test_cheating_is_refused(rig):
    player = on_turn(rig)
    other = next(client for client in rig.clients if client is not player)
    player.send(Play(card=rig.world.one(Pile).top))
    other.send(Draw())
    rig.run(0.5)
    assert [refusal.reason for refusal in player.refusals] == ["You do not hold that card"]
    assert [refusal.reason for refusal in other.refusals] == ["It is not your turn"]


def test_bots_finish_a_round_that_somebody_left(rig):
    deck = len(rig.world.one(Pile).deck)
    on_turn(rig).disconnect()
    rig.run(0.5)
    assert len(rig.world.one(Pile).deck) == deck + HAND
    for client in rig.clients:
        client.controls = CardsBot().controls
    rig.run(30)
    assert rig.world[Seat].wins.any()


def test_a_click_on_the_deck_draws_a_card(rig):
    player = on_turn(rig)
    window = RigWindow(player, CardsView)
    window.click(DECK.center)
    rig.run(0.5)
    assert rig.world.one(Seat, owner=player.player).count == HAND + 1
    assert window.screen.get_at((TOP.right - 10, TOP.top + 10)) == pygame.Color("#fbf8f0")
