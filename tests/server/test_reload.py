"""`--reload`, with real files, processes and sockets."""

import asyncio
import json
import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pygame
import pytest

import truetick_client
from truetick.loading.rules import load_rules, load_rules_apart
from truetick_server.options import Options
from truetick_server.recipe import Recipe
from truetick_server.server import Server

from tests.processes import TRUETICK, serving, started, stats, wait_until


def edit(name, old, new):
    text = Path(name).read_text(encoding="utf-8")
    assert old in text
    Path(name).write_text(text.replace(old, new), encoding="utf-8")


def logged(name, words, times=1):
    return wait_until(lambda: Path(name).read_text().count(words) >= times)


@pytest.fixture
def server(call, monkeypatch):
    call("new", "live")
    monkeypatch.chdir("live")
    with (
        open("server.log", "w") as log,
        serving("live.py", "--reload", "--admin-token=t", stderr=log) as process,
    ):
        yield process


def frame_where(client, condition=lambda frame: True):
    return wait_until(lambda: (frame := client.update()) and condition(frame) and frame)


def test_edits_are_taken_slips_are_shown_and_each_part_has_the_rules_that_played_it(server, call):
    Path("first.py").write_text(Path("live.py").read_text())
    with truetick_client.connect(server.url) as ann, truetick_client.connect(server.url, room="den") as bob:
        kinds = frame_where(ann).world.kinds
        place = frame_where(ann).world.one(kinds[0]).x
        for old, new, shown in (
            ("COINS = 5", "COINS = = 5", "COINS = = 5"),
            ("COINS = = 5", "COINS = 5\nraise SystemExit", "SystemExit"),
        ):
            edit("live.py", old, new)
            logged("server.log", shown)
        edit("live.py", "raise SystemExit", "")
        edit("live.py", "self.speed * world.dt", "self.sped * world.dt")
        logged("server.log", "no attribute 'sped'")
        assert "reloaded" not in Path("server.log").read_text()
        edit("live.py", "self.sped", "self.speed")
        edit("live.py", "    score = tt.Int()", "    lives = tt.Int(3)\n    score = tt.Int()")
        for client in (bob, ann):
            frame = frame_where(client, lambda frame: "lives" in frame.world.kinds[0]._fields)
        runner = frame.world.one(frame.world.kinds[0])
        assert (runner.lives, runner.x, runner.owner, ann.player) == (3, place, 1, 1)

        call("admin", "pause", "--url", server.url, "--admin-token=t")
        edit("live.py", "Setting(240.0)", "Setting(99.0)")
        assert frame_where(ann, lambda frame: frame.settings.speed == 99).speed == 0
        assert "not connected" not in Path("server.log").read_text()
    server.communicate(timeout=20)
    parts = json.loads(call("info", "recordings", "--all", "--json")[1])["recordings"]
    status, out, err = call("verify", "recordings", "--all", "--game=live.py")
    assert (status, "was not verified, because Runner.lives" in err, parts[-1]["file"] in out) == (
        2,
        True,
        True,
    )
    first, _, last = (f"recordings/{part['file']}" for part in parts if part["room"] == "main")
    for part, rules in ((first, "first.py"), (last, "live.py")):
        verdict = json.loads(call("verify", part, "--game", rules, "--json")[1])
        assert (verdict["ok"], verdict["same_rules"]) == (True, True)


@pytest.mark.slow
def test_a_window_and_bots_follow_the_rules_and_the_view(server):
    with ExitStack() as stack:
        log, common = stack.enter_context(open("client.log", "w")), [server.url, "--game=live.py"]
        shown = ["--headless", "--fps=30", "--screenshot=shot.png"]
        play = stack.enter_context(started([*TRUETICK, "play", *common, *shown], stderr=log))
        bots = stack.enter_context(
            started([*TRUETICK, "bots", *common, "--count=2"], stdout=subprocess.DEVNULL)
        )
        wait_until(lambda: stats(server.url)["syncs_sent"] == 3)
        logged("client.log", "connected to")
        edit("live_view.py", "screen.fill(", "screen.fill((")
        logged("client.log", "the old view runs on")
        edit("live_view.py", 'screen.fill(("gray10")', "screen.fill(frame.world.all(Coin)[0].tint)")
        logged("client.log", "the generic view stands in")
        edit(
            "live_view.py",
            "            color = ",
            "            print('drawn', file=__import__('sys').stderr)\n            color = ",
        )
        edit("live.py", "class Coin(tt.Entity):\n", "class Coin(tt.Entity):\n    tint = tt.Text(9, 'navy')\n")
        edit("live.py", "    dx = tt.Axis()", "    jump = tt.Press()\n    dx = tt.Axis()")
        edit("live.py", "WIDTH, HEIGHT = 800, 600", "WIDTH, HEIGHT = 900, 600")
        logged("client.log", "drawn", 9)
        wait_until(lambda: stats(server.url)["players"] == 3)
        server.communicate(timeout=20)
        assert (play.wait(20), bots.wait(20)) == (0, 0)
    shot = pygame.image.load("shot.png")
    assert (shot.width, shot.get_at((899, 0))) == (900, pygame.Color("navy"))


def test_a_program_keeps_its_classes_while_the_fields_are_the_same(server):
    rules = load_rules_apart("live.py")
    with truetick_client.connect(server.url, game=rules.game) as client:
        edit("live.py", "Setting(240.0)", "Setting(1.0)")
        assert frame_where(client, lambda frame: frame.settings.speed == 1).world.kinds == rules.game.entities
        edit("live.py", "    score = tt.Int()", "    score = tt.Int()\n    lives = tt.Int()")
        with pytest.raises(
            truetick_client.Disconnected, match=r"Runner\.lives is on the server but not here"
        ):
            frame_where(client, lambda frame: False)


def test_a_client_whose_rules_have_a_setting_that_the_server_lacks_is_told_which(server):
    Path("renamed.py").write_text(Path("live.py").read_text().replace("speed", "pace"))
    with pytest.raises(truetick_client.Disconnected, match="the setting pace is here"):
        truetick_client.connect(server.url, game="renamed.py")


@pytest.mark.slow
def test_a_crash_pauses_the_game_until_the_rules_are_mended(server, call):
    crash = "        assert len(world.players) < 2, 'too many'\n"
    late_import = (  # The file appears at the worst moment: just after the import has failed.
        "        try: import helper\n        except ImportError: open('helper.py', 'w').close(); raise\n"
    )
    mark = "    def step(self, world: tt.World, inputs: tt.Inputs[Controls]) -> None:\n"
    with truetick_client.connect(server.url) as ann, ThreadPoolExecutor() as pool:
        edit("live.py", mark, mark + crash)
        logged("server.log", "reloaded")
        Path("broken.py").write_text(Path("live.py").read_text())
        with truetick_client.connect(server.url, spectate=True):
            joining = pool.submit(truetick_client.connect, server.url)
            logged("server.log", "goes on when you save")
            paused = frame_where(ann, lambda frame: frame.speed == 0 and frame.connected)
            edit("live.py", crash, late_import + "        import later\n")
            logged("server.log", "the game stays paused")
            logged("server.log", "No module named 'later'")
            Path("later.py").touch()
            with joining.result(20) as bob:
                frame_where(bob, lambda frame: frame.world.tick > paused.world.tick + 9)
                world = frame_where(ann, lambda frame: frame.world.tick > paused.world.tick + 9).world
                assert list(world.players) == [1, 2]
                assert (ann.player, bob.player) == (1, 2)
    server.communicate(timeout=20)
    parts = json.loads(call("info", "recordings", "--all", "--json")[1])["recordings"]
    (crashed,) = (part["file"] for part in parts if "too many" in part["ending"])
    status, _, err = call("verify", f"recordings/{crashed}", "--game=broken.py")
    assert (status, "too many" in err) == (1, True)
    assert call("verify", "recordings", "--game=live.py")[0] == 0


@pytest.mark.slow
def test_rules_that_hang_as_they_load_leave_the_old_ones_running(call, monkeypatch):
    call("new", "live")
    monkeypatch.chdir("live")
    with (
        open("server.log", "w") as log,
        serving("live.py", "--reload", "--limit=hook_seconds=1", stderr=log),
    ):
        edit("live.py", "COINS = 5", "COINS = 5\nwhile COINS: pass")
        logged("server.log", "the old rules run on, because the game raised Hung in a file that was loading")
        logged("server.log", "while COINS: pass")
        edit("live.py", "while COINS: pass", "COINS = 6")
        logged("server.log", "reloaded live.py")


async def test_rules_that_are_saved_as_the_server_says_that_it_serves_are_reloaded(call, monkeypatch, caplog):
    name = f"early_{secrets.token_hex(4)}"  # This runs once for each event loop, and a module stays imported.
    call("new", name)
    monkeypatch.chdir(name)
    caplog.set_level("INFO", "truetick")
    async with Server(Recipe(load_rules(f"{name}.py")), Options(port=0, record=None, reload=True)):
        edit(f"{name}.py", "COINS = 5", "COINS = 66")  # No job of the server's has taken a step yet.
        async with asyncio.timeout(10):
            while f"reloaded {name}.py" not in caplog.text:
                await asyncio.sleep(0.05)
