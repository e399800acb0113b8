"""The code and transcripts in the docs run as shown, and their links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path

import pygame
import pytest

import truetick as tt
from truetick import cli
from truetick.games import pong
from truetick.testing import Network
from truetick_client import RigWindow

from tests import options_page
from tests.games import advance, simulate
from tests.processes import environment, run, serving, started, stats, tool, wait_until
from tests.test_commands import has_gold

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "docs" / "examples"
MAKING = ROOT / "docs" / "making"
REFERENCE = ROOT / "docs" / "reference"
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/**/*.md"))]
SLOW_NETWORK = Network(lag=0.2)


def read(page):
    return page.read_text(encoding="utf-8")


def python_in(page):
    return re.findall(r"```python\n(.*?)```", read(page), re.DOTALL)


def names_defined_in(page):
    """Run all the Python on a page as one file, and return what it defines.

    A block that adds a hook to the game's class gives that hook by its name, and leaves the class alone.
    """
    names = {"__name__": __name__}
    for block in python_in(page):
        head, *hooks = re.split(r"class \w+\(tt.Game\):\n    # Keep the rest of the class as it is.\n", block)
        exec(head + textwrap.dedent("".join(hooks)), names)
    return names


def test_the_readmes_game_plays(tmp_path):
    for name, code in zip(("dots.py", "dots_view.py"), python_in(README), strict=True):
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


def test_the_views_that_people_copy_ask_for_keys_by_position():
    games = ROOT / "client" / "truetick_client" / "games"
    files = [*PAGES, *EXAMPLES.rglob("*.py"), *games.rglob("*.py"), *ROOT.glob("shared/**/template/*.txt")]
    assert [file.name for file in files if re.search(r"(held|pressed)\(pygame\.K_", read(file))] == []


def test_the_readmes_commands_run(call, tmp_path):
    """Each line as it stands, but with a free port, no window and an end."""
    lines = re.findall(r"^(?:\./run|truetick) (?!test)(.*?)(?: +#.*)?$", read(README), re.MULTILINE)
    commands = {words[0]: words for words in map(shlex.split, lines)}
    brief = ["--headless", "--seconds=0.2"]
    assert call(*commands.pop("new"))[0] == 0
    assert call(*commands.pop("launch"), *brief)[0] == 0
    assert Path(commands.pop("pack")[1]).is_file()  # Packing takes a minute, so `.ci/pack` does that.
    assert commands.pop("demo")[1].removesuffix(".py") + "_view.py" in map(str, Path().glob("*/*.py"))
    with serving(*commands.pop("serve")[1:], cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        assert call(*commands.pop("play"), server.url, *brief)[0] == 0
        assert call(*commands.pop("bots"), server.url, "--seconds=1")[0] == 0
        server.communicate(timeout=20)
    for name, words in commands.items():
        options = brief if name == "replay" else []
        status, _, err = call(*words, *options, typed="q\n")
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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("name", ["towers", "platformer", "cards", "flock"])
def test_an_example_passes_its_own_tests(name):
    assert " passed" in tool("pytest", "-q", "-p", "no:cacheprovider", cwd=EXAMPLES / name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "seconds"), [("towers", 20), ("platformer", 20), ("cards", 120), ("flock", 3)]
)
def test_an_example_passes_the_check_and_strict_mypy(name, seconds, tmp_path):
    sources = [path.name for path in (EXAMPLES / name).glob(f"{name}*.py")]
    assert "Success" in tool(
        "mypy", "--strict", f"--cache-dir={tmp_path.parent}/mypy", *sources, cwd=EXAMPLES / name
    )
    report = tool("truetick", "check", EXAMPLES / name / f"{name}.py", f"--seconds={seconds}", cwd=tmp_path)
    assert report.splitlines()[-1].startswith("ok")
    # In so short a game the bot builds, but never upgrades or sells.
    unchecked = ["Upgrade", "Sell"] if name == "towers" else []
    assert re.findall(r"of its (\w+) commands refused", report) == unchecked
    assert report.count("warning") == len(unchecked)


def test_the_tutorial_goes_as_it_says(call, tmp_path):
    names = ("solo.py", "coins.py", "coins_view.py", "wander.py")
    for name, code in zip(names, python_in(MAKING / "tutorial.md"), strict=True):
        (tmp_path / name).write_text(code, encoding="utf-8")
    silent = environment(SDL_VIDEODRIVER="dummy", SDL_AUDIODRIVER="dummy")
    subprocess.run(quitting("solo.py"), env=silent, check=True)
    follow(MAKING / "tutorial.md", call)
    assert call("replay", "vanished.ttr", "--game=coins.py", "--png=replay.png")[0] == 0
    assert (has_gold("last.png"), has_gold("replay.png")) == (True, True)


def test_every_command_and_option_is_documented():
    assert read(options_page.PATH) == options_page.page(), "run: python -m tests.options_page"
    commands = read(REFERENCE / "commands.md")
    assert [name for name in cli._commands().names if f"| `{name}" not in commands] == []


def prose_of(page):
    """A page without its blocks of code, in which nothing is a link or a heading."""
    return re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)


def anchors_of(page):
    """The anchors that GitHub gives a page's headings. It numbers a heading that is repeated."""
    anchors = set()
    repeats = Counter()
    for heading in re.findall(r"^#+ (.*)$", prose_of(page), re.MULTILINE):
        anchor = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        anchors.add(f"{anchor}-{repeats[anchor]}" if repeats[anchor] else anchor)
        repeats[anchor] += 1
    return anchors


def links_of(page):
    """Each link within the repository: as it is written, the file that it leads to, and its anchor."""
    for link in re.findall(r"\]\(([^)]+)\)", prose_of(page)):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            yield link, target, anchor


def broken_links(page):
    broken = []
    for link, target, anchor in links_of(page):
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_link_to_a_missing_file_or_heading_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# A reader's `tt.math`\n```sh\n# comment\n```\n## Twice\n## Twice\n")
    good = ["#here", "../other.md", "../other.md#a-readers-ttmath", "../other.md#twice-1"]
    bad = ["#there", "other.md", "../other.md#here", "../other.md#comment"]
    page = tmp_path / "folder" / "page.md"
    page.parent.mkdir()
    page.write_text("# Here\n" + " ".join(f"[text]({link})" for link in good + bad))
    assert broken_links(page) == bad


def test_the_readme_lists_every_page():
    listed = {target for _, target, _ in links_of(README)}
    assert [page for page in PAGES if page != README and page.resolve() not in listed] == []


@pytest.mark.slow
def test_the_debugging_walk_prints_what_it_shows(call, tmp_path):
    shutil.copytree(EXAMPLES / "heist", tmp_path, dirs_exist_ok=True)
    follow(MAKING / "debugging.md", call)
    shutil.copy(EXAMPLES / "heist/heist.py", tmp_path)
    subprocess.run([sys.executable, "-c", python_in(MAKING / "debugging.md")[0]], check=True)
    logged = call("replay", "report.ttr", "--game=heist.py", "--player=3", "--tick=350", "--png=a.png")[2]
    (shown,) = re.findall(r"```text\n(.*?)```", read(MAKING / "debugging.md"), re.DOTALL)
    assert [line for line in shown.splitlines() if line not in logged] == []


def follow(page, call):
    """Run a page's transcripts, and make the edits that it shows as diffs."""
    commands = 0
    for kind, block in re.findall(r"```(console|diff)\n(.*?)```", read(page), re.DOTALL):
        if kind == "diff":
            old, new = (line[1:] for line in block.splitlines())
            for path in Path().glob("*.py"):
                path.write_text(path.read_text().replace(old, new))
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$\n].*\n|\n)*)", block, re.MULTILINE):
            typed = "".join(re.findall(r"\(Pdb\) (.*\n)", shown))
            printed = output_of(command, typed, call)
            assert re.fullmatch(pattern_for(shown), printed, re.DOTALL), printed
            commands += 1
    assert commands == read(page).count("\n$ ")


def output_of(command, typed, call):
    program, *arguments = shlex.split(command)
    if program == "truetick":
        return call(*arguments, typed=typed)[1]
    if program == "pytest":
        arguments = ["-m", "pytest", *arguments]
    alone = environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    return subprocess.run([sys.executable, *arguments], env=alone, capture_output=True, text=True).stdout


def pattern_for(shown):
    """What a command must print. In a transcript, ... stands for anything, and pdb's input is not printed."""
    printed = re.sub(r"(\(Pdb\) ).*\n", r"\1", shown)
    pieces = re.split(r"\n?\.\.\.\n?", printed)
    return ".*".join(map(re.escape, pieces))


@pytest.mark.slow
def test_the_checks_example_passes():
    assert names_defined_in(MAKING / "determinism.md")["test_the_game_is_deterministic"]() is None


@pytest.mark.slow
def test_the_check_prints_what_the_guide_shows(call, tmp_path):
    wave = "            dot.y = 300 + 100 * math.sin(world.tick * world.dt)\n"
    (tmp_path / "dots.py").write_text("import math\n" + python_in(README)[0] + wave, encoding="utf-8")
    follow(MAKING / "determinism.md", call)


def test_the_testing_examples_pass(truetick_rig, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    guide = names_defined_in(MAKING / "testing.md")
    assert len([name for name in guide if name.startswith("test_")]) == 3
    guide["test_the_paddle_stops_at_the_edge"]()
    guide["test_the_paddle_answers_before_the_server_knows"](truetick_rig)
    guide["test_the_down_key_moves_the_gold_paddle"](truetick_rig)


def test_the_space_example_lands_two_shots():
    guide = names_defined_in(MAKING / "rules.md")

    class Duel(guide["Duel"]):
        step = guide["step"]

    simulation = simulate(Duel)
    simulation.world.spawn_many(guide["Shot"], 3, x=[0, 7, 8])
    simulation.world.spawn(guide["Shot"], owner=1, x=1)
    target = simulation.world.spawn(guide["Ship"], owner=1)
    advance(simulation)
    assert (target.hp, simulation.world[guide["Shot"]].x.tolist()) == (80, [8, 1])


def test_the_rules_guides_game_moves_by_its_setting_and_chats():
    guide = names_defined_in(MAKING / "rules.md")

    class Duel(guide["Duel"]):
        commands = (guide["Say"],)
        events = (guide["Said"],)
        command = guide["command"]

    with tt.Run(Duel, settings={"speed": 300}) as duel:
        ann = duel.join("ann")
        duel.step()
        ship = duel.world.one(guide["Ship"])
        start = ship.x
        duel.send(ann, guide["Say"](text="hello"))
        duel.send(ann, guide["Say"](text=" "))
        events = duel.step({ann: guide["Controls"](move=1)}, ticks=60)
        assert ship.x - start == pytest.approx(300)
        assert events == [guide["Said"](player=ann, text="hello")]
        assert [refusal.reason for refusal in duel.refusals] == ["Say something"]


def test_the_rules_guides_path_goes_round_the_wall():
    next_tile = names_defined_in(MAKING / "rules.md")["next_tile"]
    way = [(1, 0)]
    for _ in range(8):
        way.append(next_tile(*way[-1]))
    assert way == [(1, 0), (1, 1), (1, 2), (2, 2), (3, 2), (4, 2), (4, 1), (4, 0), (4, 0)]


def test_the_views_guides_sprites_are_drawn_where_the_paddles_are(truetick_rig, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    rig = truetick_rig(pong.Pong)
    window = RigWindow(rig.join(), names_defined_in(MAKING / "views.md")["SpriteView"])
    rig.run(0.2)
    paddle = rig.world.one(pong.Paddle)
    assert window.screen.get_at((int(paddle.x), int(paddle.y))) == pygame.Color("gold")


def test_the_views_guides_view_flashes_for_a_goal_and_its_bot_follows_the_ball(truetick_rig, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    guide = names_defined_in(MAKING / "views.md")
    rig = truetick_rig(pong.Pong, seed=1)
    bot = rig.join("bot")
    bot.controls = guide["Follower"]().controls
    window = RigWindow(rig.join(spectate=True), guide["PlainView"])
    rig.run(1)
    assert rig.world.one(pong.Paddle).y == pytest.approx(rig.world.one(pong.Ball).y, abs=20)
    assert window.screen.get_at((0, 0)) == pygame.Color("black")
    rig.run(0.5)  # Nobody defends the right side, which the ball reaches after 1.33 s.
    assert window.screen.get_at((0, 0)) == pygame.Color("gray30")


def test_the_prediction_guides_ship_answers_before_the_server_knows(truetick_rig):
    guide = names_defined_in(MAKING / "prediction.md")
    rig = truetick_rig(guide["Gallery"])
    ann = rig.join("ann", network=SLOW_NETWORK)
    rig.run(1)
    ann.controls = guide["Controls"](move=1)
    rig.run(0.05)
    assert ann.world.one(guide["Ship"]).x > rig.world.one(guide["Ship"]).x == 400


def test_the_prediction_guides_beam_hits_a_moving_duck_where_it_is_drawn(truetick_rig):
    guide = names_defined_in(MAKING / "prediction.md")
    duck_kind = guide["Duck"]

    class Gallery(guide["Gallery"]):
        entities = (guide["Ship"], duck_kind)

        def start(self, world):
            world.spawn(duck_kind)

        def step(self, world, inputs):
            world.one(duck_kind).x += 300 * world.dt
            guide["step"](self, world, inputs)

    def fire_once_as_it_passes(frame):
        return guide["Controls"](fire=398 <= frame.world.one(duck_kind).x < 403)

    rig = truetick_rig(Gallery)
    rig.join("ann", network=SLOW_NETWORK).controls = fire_once_as_it_passes
    rig.run(2.5)
    assert rig.world.one(duck_kind).hp == 90


@pytest.fixture
def lobby_guide(tmp_path, monkeypatch):
    """What the page defines, with its rules in dash.py as it says."""
    rules, *others = python_in(MAKING / "lobby.md")
    (tmp_path / "dash.py").write_text(rules, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": __name__}
    exec("".join(others), names)
    yield names
    del sys.modules["dash"]


def test_the_lobby_guides_players_ready_up_race_and_have_a_rematch(lobby_guide, truetick_rig, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    rig = truetick_rig(lobby_guide["Dash"], settings={"length": 3})
    ann, bob = (RigWindow(rig.join(name), lobby_guide["DashView"]) for name in ("ann", "bob"))
    rig.run(0.2)
    race = rig.world.one(lobby_guide["Race"])

    def press(window, key):
        window.press(key)
        rig.run(0.15)
        return race.phase.name, rig.world.open

    for winner, name in ((ann, "ann"), (bob, "bob")):
        assert press(ann, pygame.K_RETURN) == ("LOBBY", True)
        assert press(bob, pygame.K_RETURN) == ("RACING", False)
        assert [press(winner, pygame.K_SPACE)[0] for _ in range(3)] == ["RACING", "RACING", "LOBBY"]
        assert race.last_winner == name


@pytest.mark.slow
def test_the_lobby_guides_menu_gets_players_together(lobby_guide, tmp_path):
    with (
        serving("dash.py", "--no-main", cwd=tmp_path, stderr=subprocess.DEVNULL) as server,
        lobby_guide["open_room"](server.url, "ann", 50) as ann,
        lobby_guide["join_friend"](server.url, "bob", ann.code) as bob,
        lobby_guide["quick_match"](server.url, "cy", "sand") as cy,
    ):
        assert ann.room == bob.room != cy.room
        assert wait_until(bob.update).settings == {"length": 50, "track": "grass"}
        assert "no room has that code" in lobby_guide["join_friend"](server.url, "di", "oops")
        assert lobby_guide["tracks_with_a_free_seat"](server.url) == {"sand"}


@pytest.mark.parametrize("in_teams", [False, True])
def test_the_secrets_guides_hooks_hide_a_far_beast(in_teams, truetick_rig):
    guide = names_defined_in(MAKING / "secrets.md")
    beast_kind = guide["Beast"]

    class Hunt(tt.Game):
        entities = (guide["Scout"], beast_kind)
        spectators = True
        visible = guide["visible"]
        if in_teams:
            audience = guide["audience"]

        def start(self, world):
            world.spawn_many(beast_kind, 2, x=[100, 1000])

        def join(self, world, player):
            world.spawn(guide["Scout"], owner=player)

    rig = truetick_rig(Hunt)
    ann = rig.join("ann")
    spectator = rig.join(spectate=True)
    rig.run(0.5)
    assert ann.world[beast_kind].x.tolist() == [100]
    assert spectator.world.all(beast_kind) == []
    with pytest.raises(tt.GameError, match="treasure"):
        _ = ann.world.one(beast_kind).treasure
