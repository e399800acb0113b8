"""The code in the docs runs, and the docs name all that is public."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import truetick.replay
import truetick.testing
import truetick_client

from tests.games import advance, simulate
from tests.processes import environment, run, serving
from tests.test_commands import has_gold

ROOT = Path(__file__).parents[1]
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


def test_the_library_example_prints_a_moving_ball():
    with serving("pong", "--no-record", stderr=subprocess.DEVNULL) as server:
        code = python_in("clients.md")[0].replace("localhost:8765", server.url).replace("120", "40")
        printed = subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=60
        )
    assert len(set(printed.stdout.split())) > 5


def test_every_export_loads_and_is_documented():
    for package in (
        truetick,
        truetick.math,
        truetick.space,
        truetick.replay,
        truetick.testing,
        truetick_client,
    ):
        for name in package.__all__:
            assert getattr(package, name) is not None
            assert any(re.search(rf"[`.]{name}\b", page) for page in PAGES.values()), name


def test_links_lead_somewhere():
    for name, page in PAGES.items():
        folder = ROOT if name == "README.md" else ROOT / "docs"
        for target in re.findall(r"\]\(([^)#]+)", page):
            assert (folder / target).exists(), f"{name}: {target}"


def test_the_debugging_walk_prints_what_it_shows(call, tmp_path):
    """In a transcript, ... stands for anything."""
    shutil.copytree(ROOT / "docs" / "example", tmp_path, dirs_exist_ok=True)
    code = python_in("debugging.md")[0]
    subprocess.run([sys.executable, "-c", code], check=True)
    commands = 0
    for kind, block in re.findall(r"```(console|diff)\n(.*?)```", PAGES["debugging.md"], re.DOTALL):
        if kind == "diff":
            old, new = (line[1:] for line in block.splitlines())
            Path("wall.py").write_text(Path("wall.py").read_text().replace(old, new))
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$\n].*\n|\n)*)", block, re.MULTILINE):
            program, *arguments = shlex.split(command)
            if program == "pytest":
                pytest = [sys.executable, "-m", "pytest", *arguments]
                alone = environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
                printed = subprocess.run(pytest, env=alone, capture_output=True, text=True).stdout
            else:
                printed = call(*arguments, typed="".join(re.findall(r"\(Pdb\) (.*\n)", shown)))[1]
            pattern = ".*".join(
                map(re.escape, re.split(r"\n?\.\.\.\n?", re.sub(r"(\(Pdb\) ).*\n", r"\1", shown)))
            )
            assert re.fullmatch(pattern, printed, re.DOTALL), printed
            commands += 1
    assert commands == PAGES["debugging.md"].count("\n$ ")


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
