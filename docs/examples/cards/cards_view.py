"""Click a card to play it, or the deck to draw. An eight asks for a suit."""

import pygame
from cards import SUITS, Draw, Pile, Play, Seat, fits

from truetick_client import Font, Frame, View

DECK, TOP = pygame.Rect(350, 220, 84, 120), pygame.Rect(466, 220, 84, 120)
BUTTONS = {suit: pygame.Rect(334 + 60 * i, 390, 52, 44) for i, suit in enumerate(SUITS)}
PAPER, RED, BLACK, GOLD = "#fbf8f0", "#c92a2a", "#212529", "#ffd43b"

Points = list[tuple[float, float]]


def my_cards(frame: Frame) -> list[tuple[str, pygame.Rect]]:
    hand = [card for seat in frame.world.all(Seat, owner=frame.player) for card in seat.hand]
    gap = min(92, 760 // max(1, len(hand)))
    left = 408 - gap * (len(hand) - 1) // 2
    return [(card, pygame.Rect(left + gap * i, 450, 84, 120)) for i, card in enumerate(hand)]


def draw_suit(screen: pygame.Surface, suit: str, centre: tuple[int, int], size: float) -> None:
    """From circles and polygons, since the default font has no suits."""
    color = RED if suit in "DH" else BLACK
    stem: Points = [(0, 0), (-0.3, 1), (0.3, 1)]
    shapes: dict[str, tuple[Points, list[Points]]] = {
        "C": ([(0, -0.52), (-0.5, 0.2), (0.5, 0.2)], [stem, [(0, -0.5), (-0.5, 0.2), (0.5, 0.2)]]),
        "D": ([], [[(0, -1), (0.75, 0), (0, 1), (-0.75, 0)]]),
        "S": ([(-0.43, 0.22), (0.43, 0.22)], [stem, [(0, -1), (-0.78, -0.08), (0, 0.3), (0.78, -0.08)]]),
        "H": ([(-0.43, -0.42), (0.43, -0.42)], [[(0, 0.95), (-0.78, -0.12), (0, -0.5), (0.78, -0.12)]]),
    }
    circles, polygons = shapes[suit]
    for point in circles:
        pygame.draw.circle(screen, color, pygame.Vector2(point) * size + centre, 0.47 * size)
    for points in polygons:
        pygame.draw.polygon(screen, color, [pygame.Vector2(point) * size + centre for point in points])


def draw_back(screen: pygame.Surface, rect: pygame.Rect) -> None:
    pygame.draw.rect(screen, PAPER, rect, border_radius=7)
    pygame.draw.rect(screen, "#364fc7", rect.inflate(-6, -6), border_radius=5)


class CardsView(View):
    size = (900, 600)

    def start(self) -> None:
        self.font = Font(None, 28)
        self.eight = ""  # One that was clicked, and waits for its suit.
        self.refusal, self.refusal_left = "", 0.0

    def controls(self, frame: Frame) -> None:
        if frame.pressed("mouse_left"):
            eight, self.eight = self.eight, ""
            cards = [card for card, rect in my_cards(frame) if rect.collidepoint(frame.mouse)]
            suits = [suit for suit, rect in BUTTONS.items() if rect.collidepoint(frame.mouse)]
            if eight and suits:
                frame.send(Play(card=eight, suit=suits[0]))
            elif cards and cards[-1][0] == "8":
                self.eight = cards[-1]
            elif cards:
                frame.send(Play(card=cards[-1]))
            elif DECK.collidepoint(frame.mouse):
                frame.send(Draw())

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        pile = frame.world.one(Pile)
        my_turn = pile.turn == frame.player
        screen.fill("#14452f")
        pygame.draw.ellipse(screen, "#1c6342", (40, 160, 820, 400))

        others = [seat for seat in frame.world[Seat] if seat.owner != frame.player]
        for place, seat in enumerate(others):
            x = 900 * (2 * place + 1) // (2 * len(others))
            color = GOLD if seat.owner == pile.turn else PAPER
            self.write(screen, f"{frame.world.players[seat.owner].name}: {seat.wins}", (x, 36), color)
            gap = min(16, 120 // max(1, seat.count))
            for i in range(seat.count):
                draw_back(screen, pygame.Rect(x - 22 + gap * (2 * i + 1 - seat.count) // 2, 60, 44, 64))

        draw_back(screen, DECK)
        if pile.top:
            self.draw_card(screen, pile.top, TOP)
            pygame.draw.circle(screen, PAPER, (600, 280), 22)
            draw_suit(screen, pile.suit, (600, 280), 13)
        for card, rect in my_cards(frame):
            self.draw_card(screen, card, rect, PAPER if my_turn and fits(card, pile) else "#b9c2b8")
        for seat in frame.world.all(Seat, owner=frame.player):
            self.write(screen, f"you: {seat.wins}", (450, 586), GOLD if my_turn else PAPER)
        if self.eight:
            for suit, rect in BUTTONS.items():
                pygame.draw.rect(screen, PAPER, rect, border_radius=7)
                draw_suit(screen, suit, rect.center, 14)

        self.refusal_left -= frame.dt
        for refusal in frame.refusals:
            self.refusal, self.refusal_left = refusal.reason, 2
        if self.refusal_left > 0:
            self.write(screen, self.refusal, (450, 368), "#ffa8a8")
        elif my_turn:
            self.write(screen, "Play a card, or draw from the deck", (450, 368), GOLD)
        elif pile.winner in frame.world.players:
            name = "You" if pile.winner == frame.player else frame.world.players[pile.winner].name
            self.write(screen, f"{name} won", (450, 368), GOLD)
        elif not pile.turn:
            self.write(screen, "Waiting to deal", (450, 368), PAPER)

    def draw_card(self, screen: pygame.Surface, card: str, rect: pygame.Rect, paper: str = PAPER) -> None:
        rank, suit = card[0].replace("T", "10"), card[1]
        pygame.draw.rect(screen, paper, rect, border_radius=7)
        pygame.draw.rect(screen, BLACK, rect, 1, border_radius=7)
        self.write(screen, rank, (rect.x + 16, rect.y + 17), RED if suit in "DH" else BLACK)
        draw_suit(screen, suit, (rect.x + 16, rect.y + 36), 7)
        draw_suit(screen, suit, (rect.centerx + 4, rect.centery + 14), 24)

    def write(self, screen: pygame.Surface, text: str, centre: tuple[int, int], color: str) -> None:
        image = self.font.render(text, True, color)
        screen.blit(image, image.get_rect(center=centre))
