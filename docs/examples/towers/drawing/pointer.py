"""The mouse: what a click would build, upgrade or sell. The server checks again, and has the last word."""

import pygame

import truetick as tt
from truetick_client import Frame

from drawing import bar, paint
from drawing.sprites import tower_picture
from rules import building
from rules.balance import TOWERS, Design
from rules.kinds import Defender, Round
from rules.level import SOLID, TILE, Tile, centre_of, tile_at
from rules.messages import Build, Sell, Upgrade


class Pointer:
    """Remembers the chosen design. That is only this player's business, so it is not in the rules."""

    def __init__(self) -> None:
        self.design = Design.ARCHER

    def read(self, frame: Frame) -> None:
        for number, (design, card) in enumerate(bar.CARDS.items(), start=1):
            is_clicked = frame.pressed("mouse_left") and card.collidepoint(frame.mouse)
            if is_clicked or frame.pressed(f"key_{number}"):
                self.design = design
        tile = pointed_tile(frame)
        if tile is None:
            return
        tower = building.tower_on(frame.world, tile)
        if tower is None:
            if frame.pressed("mouse_left"):
                frame.send(Build(design=self.design, column=tile[0], row=tile[1]))
        elif frame.pressed("mouse_left"):
            frame.send(Upgrade(tower=tower))
        elif frame.pressed("mouse_right"):
            frame.send(Sell(tower=tower))

    def planned_tiles(self, frame: Frame) -> list[Tile]:
        """The tile on which a click would build, if there is one."""
        tile = pointed_tile(frame)
        if tile is None or building.tower_on(frame.world, tile) or self.objection(frame, tile):
            return []
        return [tile]

    def objection(self, frame: Frame, tile: Tile) -> str:
        """Why the rules would refuse a click on this tile, or "" if they would not."""
        defender = frame.world.one(Defender, owner=frame.player)
        tower = building.tower_on(frame.world, tile)
        try:
            if tower is None:
                building.check_build(frame.world, defender, self.design, tile)
            else:
                building.check_upgrade(frame.world, defender, tower)
        except tt.Refuse as refusal:
            return str(refusal)
        return ""

    def draw(self, screen: pygame.Surface, frame: Frame) -> None:
        tile = pointed_tile(frame)
        if tile is None:
            return
        x, y = centre_of(tile)
        tower = building.tower_on(frame.world, tile)
        objection = self.objection(frame, tile)
        color = paint.RED if objection else paint.WHITE
        pygame.draw.rect(screen, color, (x - TILE / 2, y - TILE / 2, TILE, TILE), width=2, border_radius=8)

        words = objection
        if tower is not None:
            pygame.draw.aacircle(screen, paint.WHITE, (x, y), TOWERS[tower.design].reach, 1)
            if not objection:
                cost = building.price(tower.design, tower.level + 1)
                words = "Upgrade: " + ", ".join(f"{count} {item.value}" for item, count in cost.items())
        elif not objection:
            pygame.draw.aacircle(screen, paint.WHITE, (x, y), TOWERS[self.design].reach, 1)
            ghost = tower_picture(self.design).copy()
            ghost.set_alpha(160)
            paint.put(screen, ghost, center=(x, y))
        label = paint.lettering(words, 20, color)
        screen.blit(label, label.get_rect(midtop=(x, y + TILE / 2 + 2)).clamp(paint.FIELD))


def pointed_tile(frame: Frame) -> Tile | None:
    """The tile under the mouse, if it is open ground and this player is in a round."""
    is_playing = frame.player is not None and frame.world.one(Round).is_running
    if not is_playing or not paint.FIELD.collidepoint(frame.mouse):
        return None
    column, row = tile_at(*frame.mouse)
    if SOLID[row, column]:
        return None
    return column, row
