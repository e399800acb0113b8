"""Each recipe, saved from the page as a reader would save it, does what the page says."""

import importlib
import math
import sys
import wave
from unittest import mock

import pygame
import pytest

import truetick as tt
from truetick.replay import Recording
from truetick.testing import Network, Rig, check
from truetick_client import RigWindow

from tests.test_docs import MAKING, python_in

FILES = {block.partition("\n")[0].removeprefix("# "): block for block in python_in(MAKING / "recipes.md")}
SLOW_NETWORK = Network(lag=0.15, jitter=0.02)


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    """Saves every file of the page in one folder, and imports one by its name."""
    for name, code in FILES.items():
        (tmp_path / name).write_text(code, encoding="utf-8")
    with wave.open(str(tmp_path / "shot.wav"), "wb") as sound:
        sound.setparams((1, 2, 22_050, 0, "NONE", ""))
        sound.writeframes(b"\0\x10\0\xf0" * 500)
    monkeypatch.syspath_prepend(tmp_path)
    for variable in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):
        monkeypatch.setenv(variable, "dummy")
    yield importlib.import_module
    for name in FILES:
        sys.modules.pop(name.removesuffix(".py"), None)


def test_a_bullet_shows_before_the_server_knows_and_becomes_the_servers(recipe):
    gallery = recipe("gallery")
    rig = Rig(gallery.Gallery)
    ann = rig.join(network=SLOW_NETWORK)
    rig.run(0.8)
    ann.controls = gallery.Controls(fire=True)
    rig.run(0.05)
    assert ann.world.one(gallery.Bullet).y < 500
    assert rig.world.all(gallery.Bullet) == []
    temporary_id = ann.world.one(gallery.Bullet).id

    rig.run(0.55)
    ann.controls = gallery.Controls()
    assert ann.world.all(gallery.Bullet)[0].id == rig.world.all(gallery.Bullet)[0].id != temporary_id
    assert len(ann.world[gallery.Bullet]) == 3  # One every quarter of a second.
    rig.run(0.9)
    assert len(rig.world[gallery.Bullet]) == len(ann.world[gallery.Bullet]) == 0


@pytest.mark.parametrize(("wait", "hits"), [(0.7, 0), (0.85, 1), (1.0, 1), (1.1, 0)])
def test_a_bullet_hits_a_duck_just_when_it_is_drawn_hitting_it(recipe, wait, hits):
    gallery = recipe("gallery")
    rig = Rig(gallery.Gallery)
    ann = rig.join(network=SLOW_NETWORK)
    gaps = []  # Sideways from the duck, in each frame that has the bullet at the duck's height.

    def look(frame):
        duck = frame.world.one(gallery.Duck)
        gaps.extend(abs(duck.x - shot.x) for shot in frame.world[gallery.Bullet] if abs(duck.y - shot.y) < 20)

    ann.on_frame = look
    rig.run(1 + wait)
    ann.controls = gallery.Controls(fire=True)
    rig.run(0.1)
    ann.controls = gallery.Controls()
    rig.run(1)
    assert rig.world.one(gallery.Duck).hits == (min(gaps) < 30) == hits


def test_each_shot_sounds_once_and_at_once_for_the_shooter(recipe):
    rig = Rig(recipe("gallery").Gallery)
    view = recipe("gallery_view").GalleryView
    ann, bob = (RigWindow(rig.join(network=SLOW_NETWORK, fps=30), view) for _ in range(2))
    for window in (ann, bob):
        window.view.shot = mock.Mock(wraps=window.view.shot)
    rig.run(0.8)
    ann.held.add(pygame.K_SPACE)
    rig.run(0.07)
    assert (ann.view.shot.play.call_count, bob.view.shot.play.call_count) == (1, 0)
    rig.run(0.55)
    ann.held.clear()
    rig.run(0.6)
    assert (ann.view.shot.play.call_count, bob.view.shot.play.call_count) == (3, 3)


def test_rounds_and_breaks_take_turns_to_the_tick_and_a_latecomer_sees_the_clock(recipe):
    rounds = recipe("rounds")
    changes = []
    with tt.Run(rounds.Rounds, settings={"round_seconds": 2}, tick_rate=10) as game:
        now = game.world.one(rounds.Round)
        for _ in range(105):
            was_playing = now.is_playing
            game.step()
            if now.is_playing != was_playing:
                changes.append((game.world.tick, now.number, now.is_playing))
    assert changes == [(30, 1, True), (50, 1, False), (80, 2, True), (100, 2, False)]

    rig = Rig(rounds.Rounds, tick_rate=20)
    rig.run(8)
    late = rig.join(network=SLOW_NETWORK)
    rig.run(0.6)
    assert math.ceil(late.world.one(rounds.Round).left) == 55


def test_both_riders_stay_on_the_raft_on_both_screens_until_one_walks_off(recipe):
    ferry = recipe("ferry")
    rig = Rig(ferry.Ferry)
    ann, bob = (rig.join(network=SLOW_NETWORK, fps=30) for _ in range(2))
    rig.run(1)
    frames = []
    ann.on_frame = bob.on_frame = frames.append
    rig.run(0.5)
    offsets = rig.world[ferry.Walker].x - rig.world.one(ferry.Raft).x
    assert rig.world.one(ferry.Raft).x > 540
    assert abs(offsets).max() < 3
    assert len(frames) > 25
    for frame in frames:
        drawn = frame.world[ferry.Walker].x - frame.world.one(ferry.Raft).x
        assert drawn == pytest.approx(offsets, abs=1)

    ann.controls = ferry.Controls(move=-1)
    rig.run(0.6)
    ann.controls = ferry.Controls()
    rig.run(0.2)
    walker = rig.world.one(ferry.Walker, owner=ann.player)
    ashore = walker.x
    rig.run(0.2)
    assert (walker.raft, walker.x) == (None, ashore)


def test_the_camera_keeps_a_players_walker_in_the_middle_and_a_spectators_raft(recipe):
    ferry = recipe("ferry")
    view = recipe("ferry_view").FerryView
    rig = Rig(ferry.Ferry)
    client = rig.join(fps=20)
    ann = RigWindow(client, view)
    spectator = RigWindow(rig.join(fps=20, spectate=True), view)
    ann.held.add(pygame.K_LEFT)
    rig.run(1)
    assert ann.view.to_screen(client.world.one(ferry.Walker).x, 290) == (400, 290)
    raft_on_screen = ann.view.to_screen(client.world.one(ferry.Raft).x, 310)
    assert raft_on_screen[0] > 550
    assert [ann.screen.get_at(place) for place in ((400, 290), raft_on_screen)] == [
        pygame.Color("white"),
        pygame.Color("brown"),
    ]
    assert spectator.screen.get_at((400, 310)) == pygame.Color("brown")


def test_the_ball_lands_flies_on_when_its_space_is_built_again_and_replays(recipe, tmp_path, verified):
    kickabout = recipe("kickabout")
    with tt.Run(kickabout.Kickabout, tick_rate=30, record=tmp_path / "run.ttr") as game:
        ann = game.join()
        game.step(ticks=890)
        ball = game.world.one(kickabout.Ball)
        assert ball.y == pytest.approx(500, abs=1)
        game.step({ann: kickabout.Controls(kick=True)}, ticks=15)  # The space is dropped after tick 900.
        assert ball.vy == pytest.approx(-600 + 900 * 0.5)
        assert ball.y < 320
    assert verified(tmp_path / "run.ttr", kickabout.Kickabout) == 905
    with Recording(tmp_path / "run.ttr", kickabout.Kickabout) as recording:
        assert recording.seek(905).world.one(kickabout.Ball).y == ball.y


def test_the_inventory_is_private_checked_and_there_on_the_next_visit(recipe):
    orchard = recipe("orchard")
    rig = Rig(orchard.Orchard, tick_rate=20)
    ann = rig.join(profile="ann", fps=20)
    bob = rig.join(fps=20)
    rig.run(0.3)
    presses = iter([True] * 3)
    ann.controls = lambda frame: orchard.Controls(pick=next(presses, False))
    rig.run(0.6)
    counts = dict(ann.world.one(orchard.Bag, owner=ann.player).counts)
    assert sum(counts.values()) == 3
    with pytest.raises(tt.GameError, match="visible='owner'"):
        _ = bob.world.one(orchard.Bag, owner=ann.player).counts

    food = next(iter(counts))
    counts[food] -= 1
    for client in (ann, bob):
        client.send(orchard.Eat(food=food))
    rig.run(0.3)
    assert (len(ann.refusals), [refused.reason for refused in bob.refusals]) == (0, ["You have none."])
    ann.disconnect()
    again = rig.join(profile="ann", fps=20)
    rig.run(0.5)
    assert again.player != ann.player
    assert again.world.one(orchard.Bag, owner=again.player).counts == counts


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in FILES if not name.endswith("_view.py")])
def test_a_recipe_passes_the_check(name, recipe, tmp_path):
    check(tmp_path / name, seconds=5, players=2)
