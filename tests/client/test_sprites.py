"""`Sprites`, fed by the frames of a rig and of a replay."""

import pygame
import pytest

import truetick as tt
from truetick.packing import pack
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick.testing import Network, Rig
from truetick_client import Sprites
from truetick_client.app.view import for_controls

from tests.games import Blank, Keys
from tests.protocol.test_reconnection import restart


class Shot(tt.Entity, predicted="owner"):
    x = tt.Float()
    y = tt.Float()
    serial = tt.Int()


class Gun(tt.Entity, predicted="owner"):
    fired = tt.Int()


class Rock(tt.Entity):
    x = tt.Float()
    y = tt.Float()


class Range(Blank):
    entities = (Shot, Gun, Rock)

    def join(self, world, player):
        world.spawn(Gun, owner=player)

    def control(self, world, inputs):
        world[Shot].x += 1
        for gun in world[Gun]:
            if gun.owner in inputs and inputs[gun.owner].fire:
                gun.fired += 1
                world.spawn(Shot, owner=gun.owner, serial=gun.fired)

    def step(self, world, inputs):
        for shot in world.all(Shot):
            if shot.x > 45:
                world.despawn(shot)


class Picture(pygame.sprite.Sprite):
    """A sprite as a game for one player would have it. It knows nothing of truetick."""

    def __init__(self, *groups):
        super().__init__(*groups)
        self.image = pygame.Surface((4, 4))
        self.image.fill("red")
        self.rect = self.image.get_rect()
        self.updates = 0
        self.kills = 0

    def update(self):
        self.updates += 1

    def kill(self):
        self.kills += 1
        super().kill()


def following(client, kind, *groups, **options):
    """A group that is synced on each of the client's frames, and a list of all the sprites that it made."""
    made = []

    def factory(entity):
        made.append(Picture(*groups))
        made[-1].first = entity
        return made[-1]

    sprites = Sprites(kind, factory, **options)
    client.on_frame = sprites.sync
    return sprites, made


def scene(*places, game=Range):
    rig = Rig(game)
    ann = rig.join()
    rocks = [rig.world.spawn(Rock, x=x, y=y) for x, y in places]
    rig.run(0.2)
    return rig, ann, rocks


def test_sprites_come_move_and_go_with_their_entities_in_every_group():
    rig, ann, (rock, other) = scene((10, 20), (-3.75, 5.75))
    everything = pygame.sprite.Group()
    sprites, made = following(ann, Rock, everything)
    rig.run(0.1)
    assert [sprite.rect.center for sprite in sprites] == [(10, 20), (-4, 6)]
    screen = pygame.Surface((40, 40))
    sprites.update()
    sprites.draw(screen)
    assert (screen.get_at((10, 20)), made[0].updates) == (pygame.Color("red"), 1)

    rock.x = 30.0
    rig.world.despawn(other)
    rig.run(0.3)
    assert sprites.sprites() == everything.sprites() == sprites.copy().sprites() == made[:1]
    assert (made[0].rect.center, made[0].entity.x, [sprite.kills for sprite in made]) == (
        (30, 20),
        30,
        [0, 1],
    )
    assert (sprites.of(rock), sprites.of(other), sprites.of(None)) == (made[0], None, None)


def test_the_anchor_and_the_camera_place_a_rect_and_an_frect_keeps_its_fraction():
    _, ann, _ = scene((10.25, 20))

    def exact(rock):
        sprite = pygame.sprite.DirtySprite()
        sprite.rect = pygame.FRect(0, 0, 4, 4)
        return sprite

    sprites = Sprites(Rock, exact, anchor="topleft")
    sprites.sync(ann.frame)
    (sprite,) = sprites
    sprite.dirty = 0
    sprites.sync(ann.frame)
    assert (sprite.rect.topleft, sprite.dirty) == ((10.25, 20), 0)
    sprites.sync(ann.frame, lambda x, y: (x - 5, 2 * y))
    assert (sprite.rect.topleft, sprite.dirty) == ((5.25, 40), 1)

    guns = Sprites(Gun, lambda gun: pygame.sprite.Sprite(), anchor=None)
    guns.sync(ann.frame)
    assert [sprite.entity.owner for sprite in guns] == [ann.player]


def fire(rig, client, times):
    for _ in range(times):
        press = iter([Keys(fire=True)])
        client.controls = lambda frame, press=press: next(press, None)
        rig.run(0.05)


@pytest.mark.parametrize("trouble", ["none", "stall", "drop"])
def test_a_predicted_spawn_keeps_its_sprite_whatever_ids_it_has(trouble):
    rig = Rig(Range, seed=3)
    ann = rig.join(network=Network(lag=0.15, jitter=0.02))
    sprites, made = following(ann, Shot)
    ids = set()

    def on_frame(frame):
        for again in (frame, frame, for_controls(frame)):
            sprites.sync(again)
        assert not for_controls(frame).spawned(Shot)
        assert sorted(sprite.entity.id for sprite in sprites) == frame.world[Shot].id.tolist()
        assert all(sprite.entity.serial == sprite.first.serial for sprite in sprites)
        ids.update(frame.world[Shot].id.tolist())

    ann.on_frame = on_frame
    rig.run(0.7)
    fire(rig, ann, 3)
    if trouble == "stall":
        ann.stall(0.2)
    fire(rig, ann, 3)
    if trouble == "drop":
        rig.run(0.05)
        ann.drop(0.05)
    rig.run(1.5)
    assert [sprite.first.serial for sprite in made] == [1, 2, 3, 4, 5, 6]
    assert (len(ids) > len(made), len(sprites)) == (True, 0)


def test_after_frames_that_it_missed_no_sprite_shows_another_entity():
    rig = Rig(Range, seed=3)
    ann = rig.join(network=Network(lag=0.15))
    sprites, made = following(ann, Shot)
    ann.on_frame = None
    rig.run(0.7)
    ann.stall(0.3)
    for _ in range(10):
        fire(rig, ann, 1)
        sprites.sync(ann.frame)
        assert len(sprites) == len(ann.world[Shot])
        assert all(sprite.entity.serial == sprite.first.serial for sprite in sprites)
    assert len(made) >= 10


def test_an_entity_that_comes_back_into_sight_gets_a_new_sprite():
    class Foggy(Range):
        def visible(self, world, player):
            return {Rock: world[Rock].x < 50}

    rig, ann, (rock,) = scene((10, 0), game=Foggy)
    sprites, made = following(ann, Rock)
    counts = []
    for x in (10, 90, 20):
        rig.world.teleport(rock, x=x)
        rig.run(0.3)
        counts.append(len(sprites))
    assert (counts, [sprite.alive() for sprite in made]) == ([1, 0, 1], [False, True])


def test_a_sprite_that_was_killed_or_removed_stays_out_and_ones_own_is_left_alone():
    rig, ann, rocks = scene((1, 1), (2, 2))
    everything = pygame.sprite.Group()
    sprites, made = following(ann, Rock, everything)
    rig.run(0.1)
    own = Picture(sprites)
    made[0].kill()
    sprites.remove(made[1])
    rig.run(0.1)
    assert (sprites.sprites(), everything.sprites(), sprites.of(rocks[0])) == ([own], made[1:], None)
    for rock in rocks:
        rig.world.despawn(rock)
    rig.run(0.3)
    assert (sprites.sprites(), len(everything), [sprite.kills for sprite in made]) == ([own], 0, [1, 1])


def test_a_sprite_whose_kill_begins_an_animation_goes_on_in_its_other_groups():
    class Fading(Picture):
        def kill(self):
            self.kills += 1

    rig, ann, (rock,) = scene((1, 1))
    everything = pygame.sprite.Group()
    sprites = Sprites(Rock, lambda rock: Fading(everything))
    ann.on_frame = sprites.sync
    rig.run(0.1)
    rig.world.despawn(rock)
    rig.run(0.3)
    assert (len(sprites), [sprite.kills for sprite in everything]) == (0, [1])


def test_a_reconnection_keeps_the_sprites_but_an_id_that_a_restart_reuses_does_not():
    rig, ann, _ = scene()
    sprites, made = following(ann, Rock)
    saved = pack(rig._simulation.save())
    rig.world.spawn(Rock, x=1)
    rig.run(0.3)
    ann.drop(0.2)
    rig.run(1)
    assert (len(made), sprites.sprites(), ann.frame.connected) == (1, made, True)

    ann.hitch(1.5)  # So it draws no frame of the restarted world before the id is given out again.
    restart(rig, saved, 1)
    rig.world.spawn(Rock, x=2)
    rig.run(2)
    assert (made[0].first.id, [sprite.first.x for sprite in sprites]) == (made[-1].first.id, [2])


def test_it_follows_a_replay_that_jumps(tmp_path):
    rig = Rig(Range, record=tmp_path / "run.ttr")
    ann = rig.join()
    rig.run(0.5)
    fire(rig, ann, 3)
    rig.run(1)
    rig.close()
    sprites = Sprites(Shot, lambda shot: Picture())
    with Recording(tmp_path, Range) as recording:
        playback = Playback(recording, recording.first_tick, recording.last_tick)

        def show(tick):
            playback.go_to(tick)
            frame = playback.advance(0)
            sprites.sync(frame)
            assert sorted(sprite.rect.centerx for sprite in sprites) == sorted(frame.world[Shot].x)
            return sprites.sprites()

        first, *others = show(60)
        first.kill()
        *kept, remade = show(55)
        assert (kept, len(kept), remade.entity) == (others, 2, first.entity)
        assert (show(5), len(show(60)), show(recording.last_tick)) == ([], 3, [])


def test_a_mistake_is_named():
    _, ann, _ = scene((1, 1), (2, 2))
    shared = Picture()
    for mistake, message in (
        (lambda: Sprites(Picture, Rock), "a kind of entity first"),
        (lambda: Sprites(Rock, Picture()), "a function that makes"),
        (lambda: Sprites(Rock, Picture, anchor="centre"), "no point 'centre'.*center"),
        (lambda: Sprites(Gun, Picture), "Gun has no x and y"),
        (lambda: Sprites(Rock, Picture).sync(ann.world), "takes the frame"),
        (lambda: Sprites(Rock, lambda rock: None).sync(ann.frame), "must return a pygame.sprite.Sprite"),
        (lambda: Sprites(Rock, lambda rock: shared).sync(ann.frame), "one sprite for two"),
        (lambda: Sprites(Rock, lambda rock: pygame.sprite.Sprite()).sync(ann.frame), "has no rect"),
    ):
        with pytest.raises(tt.GameError, match=message):
            mistake()
