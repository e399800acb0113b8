"""Thinks for a moment, then plays a card that fits, keeping its eights for last."""

from cards import SUITS, Draw, Pile, Play, Seat, fits

import truetick as tt
from truetick_client import Bot, Frame


class CardsBot(Bot):
    thought = 0.0

    def controls(self, frame: Frame) -> tt.Input:
        pile = frame.world.one(Pile)
        self.thought = self.thought + frame.dt if pile.turn == frame.player else 0
        if self.thought > 0.7:
            self.thought = 0
            hand = frame.world.one(Seat, owner=frame.player).hand
            if choices := [card for card in hand if fits(card, pile)]:
                longest = max(SUITS, key="".join(hand).count)
                frame.send(Play(card=min(choices, key=lambda card: card[0] == "8"), suit=longest))
            else:
                frame.send(Draw())
        return tt.Input()
