"""The code in the docs runs, and the docs name all that is public."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import truetick.replay
import truetick.testing
import truetick_client
from truetick import cli
from truetick.world.fields import Field

from tests import options_page
from tests.games import advance, simulate
from tests.processes import environment, run, serving, started, stats, tool, wait_until
from tests.test_commands import has_gold

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "docs" / "examples"
PAGES = {
    path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


def python_in(page):
    return re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)


def test_the_readmes_game_plays(tmp_path):
    for name, code in zip(("dots.py", "dots_view.py"), python_in("README.md"), strict=True):
        (tmp_path / name).write_text(code, encoding="utf-8")
    with serving("dots.py", "--seed=1", cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        options = [
            "--game=dots.py",
            "--headless",
            "--seconds=0.5",
            "--pacing=capped",
            "--fps=30",
            "--screenshot=a.png",
        ]
        result = run("play", server.url, *options, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert has_gold(tmp_path / "a.png")


def test_the_readmes_commands_run(call, tmp_path):
    """Each line as it stands, but with a free port, no window and an end."""
    lines = re.findall(r"^(?:\./run|truetick) (?!test)(.*?)(?: +#.*)?$", PAGES["README.md"], re.MULTILINE)
    commands = {words[0]: words for words in map(shlex.split, lines)}
    brief = ["--headless", "--seconds=0.2"]
    assert call(*commands.pop("new"))[0] == 0
    assert commands.pop("demo")[1].removesuffix(".py") + "_view.py" in map(str, Path().glob("*/*.py"))
    with serving(*commands.pop("serve")[1:], cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        assert call(*commands.pop("play"), server.url, *brief)[0] == 0
        assert call(*commands.pop("bots"), server.url, "--seconds=1")[0] == 0
        server.communicate(timeout=20)
    for name, words in commands.items():
        status, _, err = call(*words, *brief * (name == "replay"), typed="q\n")
        assert status == 0, err


def quitting(path):
    """A command that runs a pygame program for 30 frames, and saves its last."""
    code = f"""import itertools, runpy, pygame
frames, flip = itertools.count(), pygame.display.flip
def counted():
    if next(frames) == 30:
        pygame.image.save(pygame.display.get_surface(), "last.png")
        pygame.event.post(pygame.Event(pygame.QUIT))
pygame.display.flip = counted
runpy.run_path({str(path)!r})"""
    return [sys.executable, "-c", code]


def test_the_library_examples_run(tmp_path, verified):
    options = {"cwd": tmp_path, "env": environment(SDL_VIDEODRIVER="dummy", SDL_AUDIODRIVER="dummy")}
    agent = [sys.executable, "-X", "importtime", EXAMPLES / "library" / "agent.py"]
    with (
        serving("pong", "--no-record", stderr=subprocess.DEVNULL) as server,
        open(tmp_path / "imports", "w") as imports,
        started([*agent, server.url], stdout=subprocess.PIPE, stderr=imports) as playing,
    ):
        wait_until(lambda: stats(server.url)["players"])
        subprocess.run([*quitting(EXAMPLES / "library" / "own_loop.py"), server.url], check=True, **options)
        server.communicate(timeout=20)
        assert playing.wait(20) == 0
    assert has_gold(tmp_path / "last.png")
    assert "pygame" not in (tmp_path / "imports").read_text()
    subprocess.run([sys.executable, EXAMPLES / "library" / "experiment.py"], check=True, **options)
    assert verified(tmp_path / "experiment.ttr", "pong") == 3600


def test_the_three_games_pass_their_tests():
    assert " passed" in tool("pytest", "-q", "-p", "no:cacheprovider", cwd=EXAMPLES)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "seconds"), [("platformer", 20), ("cards", 120), ("flock", 3)])
def test_an_example_passes_the_check_and_strict_mypy(name, seconds, tmp_path):
    sources = [path.name for path in (EXAMPLES / name).glob(f"{name}*.py")]
    assert "Success" in tool(
        "mypy", "--strict", f"--cache-dir={tmp_path.parent}/mypy", *sources, cwd=EXAMPLES / name
    )
    assert tool(
        "truetick", "check", EXAMPLES / name / f"{name}.py", f"--seconds={seconds}", cwd=tmp_path
    ).startswith("ok")


def test_the_tutorial_goes_as_it_says(call, tmp_path):
    names = ("solo.py", "coins.py", "coins_view.py", "wander.py")
    for name, code in zip(names, python_in("tutorial.md"), strict=True):
        (tmp_path / name).write_text(code, encoding="utf-8")
    silent = environment(SDL_VIDEODRIVER="dummy", SDL_AUDIODRIVER="dummy")
    subprocess.run(quitting("solo.py"), env=silent, check=True)
    follow("tutorial.md", call)
    assert call("replay", "vanished.ttr", "--game=coins.py", "--png=replay.png")[0] == 0
    assert (has_gold("last.png"), has_gold("replay.png")) == (True, True)


def test_every_export_and_each_of_its_members_is_documented():
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", "".join(PAGES.values())))))
    missing = []
    for package in (
        truetick,
        truetick.math,
        truetick.space,
        truetick.replay,
        truetick.testing,
        truetick_client,
    ):
        for name in package.__all__:
            value, members = getattr(package, name), []
            if isinstance(value, type) and not issubclass(value, Field):
                bases = [base for base in value.__mro__ if base.__module__.startswith("truetick")]
                members = [m for base in bases for m in (*vars(base), *vars(base).get("__annotations__", ()))]
            missing += [f"{name}.{one}" for one in (name, *members) if one not in words and one[0] != "_"]
    assert missing == []


def test_every_command_and_option_is_documented():
    assert PAGES["options.md"] == options_page.page(), "run: python -m tests.options_page"
    assert [name for name in cli._commands().names if f"| `{name}" not in PAGES["commands.md"]] == []


def test_links_lead_somewhere():
    for name, page in PAGES.items():
        folder = ROOT if name == "README.md" else ROOT / "docs"
        for target in re.findall(r"\]\(([^)#]+)", page):
            assert (folder / target).exists(), f"{name}: {target}"


def test_the_debugging_walk_prints_what_it_shows(call, tmp_path):
    shutil.copytree(EXAMPLES / "wall", tmp_path, dirs_exist_ok=True)
    subprocess.run([sys.executable, "-c", python_in("debugging.md")[0]], check=True)
    follow("debugging.md", call)


def follow(page, call):
    """Run a page's transcripts, in which ... stands for anything, and make its edits."""
    commands = 0
    for kind, block in re.findall(r"```(console|diff)\n(.*?)```", PAGES[page], re.DOTALL):
        for path in Path().glob("*.py") if kind == "diff" else ():
            path.write_text(path.read_text().replace(*(line[1:] for line in block.splitlines())))
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$\n].*\n|\n)*)", block, re.MULTILINE):
            program, *arguments = shlex.split(command)
            if program != "truetick":
                python = [sys.executable, *["-m", "pytest"] * (program == "pytest"), *arguments]
                alone = environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
                printed = subprocess.run(python, env=alone, capture_output=True, text=True).stdout
            else:
                printed = call(*arguments, typed="".join(re.findall(r"\(Pdb\) (.*\n)", shown)))[1]
            pattern = ".*".join(
                map(re.escape, re.split(r"\n?\.\.\.\n?", re.sub(r"(\(Pdb\) ).*\n", r"\1", shown)))
            )
            assert re.fullmatch(pattern, printed, re.DOTALL), printed
            commands += 1
    assert commands == PAGES[page].count("\n$ ")


def test_the_checks_example_passes():
    example = {}
    exec(python_in("determinism.md")[0], example)
    assert example["test_the_game_is_deterministic"]() is None


def test_the_space_example_lands_two_shots():
    place = {"x": truetick.Float(), "y": truetick.Float()}
    shot = type("Shot", (truetick.Entity,), place)
    ship = type("Ship", (shot,), {"radius": truetick.Float(5), "hp": truetick.Int(100)})
    example = {"tt": truetick, "np": np, "Shot": shot, "Ship": ship}
    exec(python_in("math.md")[0], example)
    simulation = simulate(
        type("Shots", (truetick.Game,), {"entities": (shot, ship), "step": example["step"]})
    )
    simulation.world.spawn_many(shot, 3, x=[0, 7, 8])
    target = simulation.world.spawn(ship)
    advance(simulation)
    assert (target.hp, simulation.world[shot].x.tolist()) == (80, [8])


def test_the_testing_example_passes(truetick_rig):
    example = {}
    exec(python_in("testing.md")[0], example)
    (test,) = (value for name, value in example.items() if name.startswith("test_"))
    test(truetick_rig)
