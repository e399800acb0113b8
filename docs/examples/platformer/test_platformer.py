import pygame
import pytest
from platformer import START_X, Controls, Died, Hero, Platformer, Taken, read_level
from platformer_view import PlatformerView

import truetick as tt
from truetick.testing import Network
from truetick_client import RigWindow


def test_a_jump_starts_before_the_server_knows(truetick_rig):
    rig = truetick_rig(Platformer)
    ann = rig.join("ann", network=Network(lag=0.15))
    rig.run(1)
    ground = rig.world.one(Hero).y

    ann.controls = Controls(jump=True, higher=True)
    rig.run(0.05)
    assert ann.world.one(Hero).y < ground
    assert rig.world.one(Hero).y == ground
    rig.run(1)
    assert ann.vitals.corrections == 0


def test_a_coin_counts_once():
    with tt.Run(Platformer) as run:
        ann = run.join("ann")
        run.step(ticks=10)
        events = run.step({ann: Controls(move=1, jump=True, higher=True)}, ticks=35)
        events += run.step({ann: Controls()}, ticks=60)
        assert [type(event) for event in events] == [Taken]
        assert run.world.one(Hero).coins == 1


def test_spikes_send_a_hero_back():
    with tt.Run(Platformer) as run:
        ann = run.join("ann")
        assert any(isinstance(e, Died) for _ in range(120) for e in run.step({ann: Controls(move=1)}))
        assert run.world.one(Hero).x == START_X


def test_the_view_draws_a_hero_who_follows_the_keys(truetick_rig):
    rig = truetick_rig(Platformer)
    window = RigWindow(ann := rig.join("ann", fps=20), PlatformerView)
    rig.run(0.5)
    hero = ann.world.one(Hero)
    assert window.screen.get_at((hero.x + 10, hero.y + 20)) == pygame.Color("#ffa94d")
    window.held.add("key_right")
    rig.run(0.3)
    assert rig.world.one(Hero).x > hero.x


def test_a_level_that_notepad_saved_loads(tmp_path):
    (tmp_path / "level.txt").write_bytes("S.\r\n##\r\n".encode("utf-8-sig"))
    assert read_level(tmp_path / "level.txt").tolist() == [["S", "."], ["#", "#"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "level.txt is empty"),
        ("\n".encode("utf-8-sig"), "level.txt is empty"),
        ("S.\n##".encode("utf-16"), "level.txt must be saved as UTF-8"),
        (b"S.\n###", "row 2 of level.txt has 3 tiles"),
        (b"..\n##", "level.txt has no S"),
    ],
)
def test_a_level_that_cannot_load_names_the_cause(tmp_path, content, cause):
    (tmp_path / "level.txt").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read_level(tmp_path / "level.txt")
