"""Crazy eights. Follow the suit or the rank, or play an eight and name a suit. An empty hand wins."""

import numpy as np

import truetick as tt

# A card is its rank and then its suit, as in "QH".
RANKS, SUITS = "23456789TJQKA", "CDSH"
HAND = 5
PAUSE = 2  # Seconds before each deal.


class Seat(tt.Entity):
    hand = tt.Value((), visible="owner")
    count = tt.Int()  # All that the others know of the hand. A newcomer has 0 until the next deal.
    wins = tt.Int()


class Pile(tt.Entity):
    deck = tt.Value((), visible="server")
    discards = tt.Value((), visible="server")  # Those under the top card.
    top = tt.Text(2)
    suit = tt.Text(1)
    turn = tt.Int()  # A player, or 0 between rounds.
    winner = tt.Int()
    waited = tt.Int(visible="server")


class Play(tt.Command):
    card = tt.Text(2)
    suit = tt.Text(1)  # For an eight.


class Draw(tt.Command):
    """Take a card, which ends the turn."""


def fits(card: str, pile: Pile) -> bool:
    return card[0] in ("8", pile.top[0]) or card[1] == pile.suit


def hold(seat: Seat, cards: list[str]) -> None:
    seat.hand, seat.count = sorted(cards, key=lambda c: (SUITS.index(c[1]), RANKS.index(c[0]))), len(cards)


def deal(world: tt.World, pile: Pile) -> None:
    deck = world.random.shuffle([rank + suit for rank in RANKS for suit in SUITS])
    for seat in world[Seat]:
        hold(seat, [deck.pop() for _ in range(HAND)])
    pile.top = deck.pop()
    pile.suit, pile.deck, pile.discards = pile.top[1], deck, ()
    pile.turn, pile.winner = world.random.choice(world.all(Seat)).owner, 0


def play(seat: Seat, pile: Pile, card: str, suit: str) -> None:
    """A refusal undoes nothing, so every check comes before the first write."""
    if card not in seat.hand:
        raise tt.Refuse("You do not hold that card")
    if not fits(card, pile):
        raise tt.Refuse("Follow the suit or the rank")
    if card[0] == "8" and suit not in list(SUITS):
        raise tt.Refuse("Name a suit")
    hold(seat, [other for other in seat.hand if other != card])
    pile.discards += (pile.top,)
    pile.top, pile.suit = card, suit if card[0] == "8" else card[1]


def draw(world: tt.World, seat: Seat, pile: Pile) -> None:
    if not pile.deck:
        pile.deck, pile.discards = world.random.shuffle(list(pile.discards)), ()
    hold(seat, [*seat.hand, *pile.deck[:1]])
    pile.deck = pile.deck[1:]


def pass_turn(world: tt.World, pile: Pile) -> None:
    playing = [seat.owner for seat in world[Seat] if seat.count]
    pile.turn = next((player for player in playing if player > pile.turn), playing[0])


class Cards(tt.Game):
    entities = (Seat, Pile)
    commands = (Play, Draw)
    max_players = 5
    tick_rate = 20

    def start(self, world: tt.World) -> None:
        world.spawn(Pile)

    def join(self, world: tt.World, player: int) -> None:
        world.spawn(Seat, owner=player)

    def leave(self, world: tt.World, player: int) -> None:
        """Their cards go under the deck. Play goes on if two hands are left."""
        seat, pile = world.one(Seat, owner=player), world.one(Pile)
        pile.deck += seat.hand
        world.despawn(seat)
        if np.count_nonzero(world[Seat].count) < 2:
            pile.turn = 0
        elif pile.turn == player:
            pass_turn(world, pile)

    def command(self, world: tt.World, player: int, command: Play | Draw) -> None:
        seat, pile = world.one(Seat, owner=player), world.one(Pile)
        if pile.turn != player:
            raise tt.Refuse("It is not your turn")
        if isinstance(command, Play):
            play(seat, pile, command.card, command.suit)
        else:
            draw(world, seat, pile)
        if seat.count:
            pass_turn(world, pile)
        else:
            seat.wins += 1
            pile.turn, pile.winner = 0, player

    def step(self, world: tt.World, inputs: tt.Inputs[tt.Input]) -> None:
        pile = world.one(Pile)
        pile.waited = pile.waited + 1 if not pile.turn and len(world[Seat]) >= 2 else 0
        if pile.waited * world.dt >= PAUSE:
            deal(world, pile)
