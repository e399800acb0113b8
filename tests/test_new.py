"""`truetick new`, and the input that a new user gives."""

from pathlib import Path

import pytest

import truetick as tt
from truetick.loading.rules import load_rules_apart

from tests.processes import run, tool


def test_a_new_game_runs_and_passes_its_test(call, tmp_path):
    status, out, _ = call("new", "my games/Café Tag")
    folder = tmp_path / "my games" / "Café Tag"
    assert (status, "truetick demo café_tag.py --reload" in out) == (0, True)
    assert {"Dockerfile", "README.md", ".gitignore"} < {path.name for path in folder.iterdir()}
    assert "truetick pack café_tag.py" in (folder / ".github/workflows/pack.yml").read_text(encoding="utf-8")
    assert "1 passed" in tool("pytest", "-q", cwd=folder)
    options = ["--reload", "--seconds=0.5", "--port=0", "--bots=0", "--headless"]
    demo = run("demo", "café_tag.py", *options, cwd=folder)
    assert (demo.returncode, "replayed bit for bit" in demo.stdout) == (0, True), demo.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tag", "runner", "猫"])
def test_a_new_game_passes_the_check_and_strict_mypy(call, tmp_path, name):
    call("new", name)
    assert "Success" in tool(
        "mypy", "--strict", f"--cache-dir={tmp_path.parent}/mypy", ".", cwd=tmp_path / name
    )
    assert tool("truetick", "check", f"{name}.py", cwd=tmp_path / name).startswith("ok")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("2048", "start with a letter"),
        ("tag.py", "leave out the .py"),
        ("random", "choose another"),
        ("pong", "choose another"),
        ("pygame", "choose another"),
        ("taken", "README.md exists already"),
        ("taken/README.md/inside", "cannot write"),
    ],
)
def test_a_name_that_would_not_work_is_refused_and_nothing_is_written(call, tmp_path, name, cause):
    Path("taken").mkdir()
    Path("taken/README.md").write_text("mine")
    status, _, err = call("new", name)
    assert (status, cause in err, len(list(tmp_path.rglob("*")))) == (2, True, 2), err


def test_a_new_games_folder_names_its_rules(call):
    call("new", "folded")
    assert load_rules_apart("folded").identity.name == "folded"


def test_rules_saved_on_windows_are_the_same_rules(call, tmp_path):
    call("new", "notepad")
    path = tmp_path / "notepad" / "notepad.py"
    with tt.Run(load_rules_apart(str(path)).game) as plain:
        identity = load_rules_apart(str(path)).identity
    path.write_bytes(b"\xef\xbb\xbf" + b"".join(line + b"\r\n" for line in path.read_bytes().splitlines()))
    windows = load_rules_apart(str(path))
    assert windows.identity == identity
    assert tt.Run(windows.game)._simulation.digest() == plain._simulation.digest()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("truetick se", "plain,serve"),
        ("truetick serve --rel", "plain,--reload"),
        ("truetick verify re", "file,re"),
    ],
)
def test_a_shell_is_offered_commands_options_and_files(typed, offered):
    words = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" ")), "_TRUETICK_COMPLETE": "bash_complete"}
    assert run(**words).stdout.split() == [offered]


@pytest.mark.parametrize(
    ("stand_in", "advice"),
    [
        ("raise ModuleNotFoundError(name='pygame')", "Run: pip install pygame-ce"),
        ("", "pip uninstall -y pygame"),
    ],
)
def test_a_missing_or_classic_pygame_gets_the_command_that_mends_it(tmp_path, stand_in, advice):
    (tmp_path / "pygame.py").write_text(stand_in)
    result = run("demo", PYTHONPATH=str(tmp_path))
    assert (result.returncode, result.stderr.count("\n"), advice in result.stderr) == (2, 1, True)
