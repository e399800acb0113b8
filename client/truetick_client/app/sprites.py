"""`Sprites`: a pygame group that keeps one sprite for each entity of a kind."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pygame

from truetick.errors import GameError
from truetick.prediction.frame import Frame
from truetick.prediction.spawns import PROVISIONAL_ID
from truetick.text import brief, suggest
from truetick.world.column_store import K
from truetick.world.entity import Entity
from truetick.world.world import World

if TYPE_CHECKING:
    _Group = pygame.sprite.Group[Any]
else:
    _Group = pygame.sprite.Group

ANCHORS = (
    *("topleft", "midtop", "topright"),
    *("midleft", "center", "midright"),
    *("bottomleft", "midbottom", "bottomright"),
)


class Sprites(_Group):
    """A `pygame.sprite.Group` that keeps one sprite for each entity of a kind. Make it in a view's `start`:

        self.aliens = Sprites(Alien, lambda alien: AlienSprite())

    and in `draw`, call `self.aliens.sync(frame)` and then `self.aliens.draw(screen)`.

    `factory(entity)` makes the sprite when an entity appears, and the sprite is killed when the entity goes.
    In between, `sprite.entity` is the entity as the frame has it, and the point of `sprite.rect` that
    `anchor` names is at the entity's `x` and `y`. With `anchor=None`, you place the sprites yourself.
    """

    def __init__(
        self, kind: type[K], factory: Callable[[K], pygame.sprite.Sprite], *, anchor: str | None = "center"
    ) -> None:
        if not (isinstance(kind, type) and issubclass(kind, Entity)):
            raise GameError(f"Sprites takes a kind of entity first, not {brief(kind)}.")
        if not callable(factory):
            raise GameError(f"Sprites takes a function that makes an entity's sprite, not {brief(factory)}.")
        if anchor is not None:
            if anchor not in ANCHORS:
                advice = suggest(str(anchor), ANCHORS)
                raise GameError(f"A rect has no point {brief(anchor)} to be the anchor. {advice}")
            if not (hasattr(kind, "x") and hasattr(kind, "y")):
                raise GameError(
                    f"{kind.__name__} has no x and y to put its sprites at. "
                    "Give Sprites anchor=None, and set each sprite's rect from sprite.entity."
                )
        super().__init__()
        self._kind: type[Entity] = kind
        self._factory: Callable[[Any], pygame.sprite.Sprite] = factory
        self._anchor = anchor
        # A sprite that has killed itself stays in here, so that it is not made again on every frame.
        self._sprite_by_id: dict[int, Any] = {}
        self._world: World | None = None  # That of the last frame that `sync` was given.
        self._world_key: object = None

    def sync(self, frame: Frame, to_screen: Callable[[float, float], Any] | None = None) -> None:
        """Make, place and kill sprites, so that they match the frame. Call it on every frame.

        A view with a camera passes its `to_screen`, which says where a point of the world is drawn.
        """
        if not isinstance(frame, Frame):
            raise GameError(f"Sprites.sync takes the frame, not {brief(frame)}.")
        entities = frame.world.all(self._kind)
        if frame.world is not self._world:
            self._carry_over(frame, {entity.id for entity in entities})
        for entity in entities:
            sprite = self._sprite_by_id.get(entity.id)
            if sprite is None:
                sprite = self._make(entity)
            sprite.entity = entity
            if self._anchor is not None:
                self._place(sprite, self._anchor, to_screen)

    def of(self, entity: Entity | None) -> Any:
        """That entity's sprite as of the last `sync`, or None if it has none in this group."""
        if not isinstance(entity, self._kind):
            return None
        sprite = self._sprite_by_id.get(entity.id)
        return sprite if self.has_internal(sprite) else None

    def copy(self) -> Any:
        """A plain group of the same sprites. pygame's own `copy` would call this class with no kind."""
        return pygame.sprite.Group(self.sprites())

    def _carry_over(self, frame: Frame, ids: set[int]) -> None:
        """Give each sprite the id that its entity has in this frame, and kill those whose entity is gone."""
        is_next_frame = frame._previous is not None and frame._previous is self._world
        has_jumped = frame._previous is None
        new_ids = {old: new for new, old in frame._renamed.items()}
        kept = {}
        gone = []
        for old_id, sprite in self._sprite_by_id.items():
            if frame._world_key != self._world_key:
                new_id = None  # The world may have gone back, and given this id out again.
            elif old_id >= PROVISIONAL_ID and not is_next_frame:
                # In the frames that were missed, this id may have passed to another predicted spawn.
                new_id = None
            elif has_jumped and not sprite.alive():
                new_id = None  # The replay may have gone back to before the sprite killed itself.
            elif old_id in new_ids:
                new_id = new_ids[old_id]
            elif old_id in frame._renamed:
                new_id = None  # Its id has passed to another entity.
            else:
                new_id = old_id
            if new_id is not None and new_id in ids:
                kept[new_id] = sprite
            else:
                gone.append(sprite)
        self._sprite_by_id = kept
        self._world = frame.world
        self._world_key = frame._world_key
        for sprite in gone:
            if sprite.alive():
                sprite.kill()
                # A sprite's own `kill` may only begin an animation. It can go on in another group.
                self.remove(sprite)

    def _make(self, entity: Entity) -> Any:
        sprite = self._factory(entity)
        if not isinstance(sprite, pygame.sprite.Sprite):
            raise GameError(
                f"The factory of {self._kind.__name__}'s sprites must return a pygame.sprite.Sprite, "
                f"not {brief(sprite)}."
            )
        if self.has_internal(sprite) and sprite in self._sprite_by_id.values():
            raise GameError(
                f"The factory of {self._kind.__name__}'s sprites gave one sprite for two entities. "
                "Make a new one each time."
            )
        self.add(sprite)
        self._sprite_by_id[entity.id] = sprite
        return sprite

    def _place(self, sprite: Any, anchor: str, to_screen: Callable[[float, float], Any] | None) -> None:
        rect = getattr(sprite, "rect", None)
        if rect is None:
            raise GameError(f"{type(sprite).__name__} has no rect to place. Set one when it is made.")
        x = sprite.entity.x
        y = sprite.entity.y
        if to_screen is not None:
            x, y = to_screen(x, y)
        if isinstance(rect, pygame.Rect):
            # A Rect would cut the fraction off, and so draw a sprite up to a whole pixel off.
            x = round(x)
            y = round(y)
        point_before = getattr(rect, anchor)
        setattr(rect, anchor, (x, y))
        # A LayeredDirty group draws a DirtySprite again only if it says that it has changed.
        if getattr(rect, anchor) != point_before and getattr(sprite, "dirty", None) == 0:
            sprite.dirty = 1
