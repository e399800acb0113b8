"""What `truetick pack` and the PyInstaller hook choose, and what a packed program does."""

import os
import stat
import sys
import zipfile
from pathlib import Path

import PIL.Image
import pygame
import pytest

from truetick import cli
from truetick.errors import TruetickError, game_file_test
from truetick.loading.modules import importing_privately
from truetick.loading.rules import load_rules
from truetick_client.packer import building, children, data_files, program, run_log
from truetick_client.packer.analysis import needs_of
from truetick_client.packer.archive import write_zip
from truetick_client.packer.contents import Contents
from truetick_client.packer.icon import write_windows_icon
from truetick_client.packer.licences import licences_of

RULES = "import truetick as tt\n{imports}\nclass Keep(tt.Game):\n    assets = {assets}\n"
GAME = {
    "keep.py": RULES.format(imports="from parts.walls import HEIGHT", assets=("maps",)),
    "keep_view.py": (
        "import json\nfrom os import path\n"
        "NAMES = ['credits.md', 'talk/' + 'x', f'level{1}.txt', 'config.json', '.env', 'api_token.txt']\n"
    ),
    "parts/__init__.py": "import helper\n",
    "parts/walls.py": "HEIGHT = 3\n",
    "parts/imported_by_name.py": "",
    "helper.py": "",
    "maps/secret_room.txt": "#",
    "pictures/token.png": "",
    "sounds/build/Hammer.WAV": "",
    "talk/guard.yaml": "",
    "level1.txt": "",
    "config.json": "{}",
    "LICENSE": "",
}
SERVICE = {
    "keep_service.py": "import sqlite3\nfrom parts import shop\n"
    "NAMES = ['prices.csv', 'talk/webhook.json', 'talk/staff']\n",
    "parts/shop.py": "",
    "prices.csv": "",
    "talk/webhook.json": "",
    "talk/staff/rota.txt": "",
}
THE_AUTHORS = {
    **dict.fromkeys([".env", "api_token.txt", "notes.txt", "saves.sqlite", "keep-linux.zip"], ""),
    **dict.fromkeys(["recordings/a.ttr", "recordings/a.png", "keep-service/cup.png", ".git/a.png"], ""),
    **dict.fromkeys(["env/pyvenv.cfg", "env/a.png", "dist/keep/a.png", "parts/test_walls.py"], ""),
    **dict.fromkeys(["deploy.py", "talk/a.ttr", "talk/saves.sqlite-wal", "talk/tls.pem", "talk/.env"], ""),
    "talk/deploy": "-----BEGIN OPENSSH PRIVATE KEY-----\n",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def contents_of(game, with_service=True):
    with importing_privately():
        rules = load_rules(game)
        return Contents.of(rules, with_service=with_service), rules.identity


def names(files, folder):
    return {Path(file).relative_to(folder).as_posix() for file in files}


@pytest.fixture
def keep(tmp_path):
    return write(tmp_path / "my gáme", GAME | SERVICE | THE_AUTHORS)


def test_all_that_the_game_needs_is_packed_and_nothing_of_the_authors(keep):
    contents, _ = contents_of(keep / "keep.py")
    assert names(contents.files, keep) == {*GAME, *SERVICE}
    assert {"api_token.txt", "talk/deploy", "talk/tls.pem"} < names(contents.withheld, keep)
    assert {"import json", "from os import path", "import sqlite3"} < set(contents.imports)
    assert not [line for line in contents.imports if "parts" in line or "helper" in line]


def test_with_a_server_the_service_stays_out_with_all_that_only_it_uses(keep):
    contents, _ = contents_of(keep / "keep.py", with_service=False)
    assert names(contents.files, keep) == set(GAME)
    assert "import sqlite3" not in contents.imports


def test_a_view_that_imports_the_service_is_refused_with_a_server(keep):
    write(keep, {"keep_view.py": "def draw():\n    import keep_service\n"})
    with pytest.raises(TruetickError, match=r"import keep_service\.py"):
        contents_of(keep / "keep.py", with_service=False)


LAYOUTS = {
    "a folder": ("keep.py", GAME),
    "assets outside it": (
        "code/keep.py",
        {"code/keep.py": RULES.format(imports="", assets=("../maps",)), "maps/a.txt": "#"},
    ),
    "a module of a package": (
        "fort.keep",
        {
            "fort/__init__.py": "",
            "fort/keep.py": RULES.format(imports="from fort import walls\nfrom . import moat", assets=()),
            "fort/walls.py": "a = 1",
            "fort/moat.py": "b = 2",
        },
    ),
    "a package": (
        "fort",
        {"fort/__init__.py": RULES.format(imports="", assets=("a.txt",)), "fort/a.txt": ""},
    ),
}


@pytest.mark.parametrize(("game", "files"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_packed_copy_is_the_same_game(tmp_path, monkeypatch, game, files):
    monkeypatch.chdir(write(tmp_path / "source", files))
    contents, identity = contents_of(game)
    contents.copy_to(tmp_path / "copy")
    monkeypatch.chdir(tmp_path / "copy" / contents.working_folder.relative_to(contents.top))
    copied, copys_identity = contents_of(contents.game)
    assert copys_identity == identity
    assert all(file.is_relative_to(tmp_path / "copy") for file in copied.files)


@pytest.mark.parametrize("name", ["maps/server.key", "maps/run.ttr", "maps/prod.env"])
def test_a_private_file_among_the_assets_is_refused(keep, name):
    write(keep, {name: ""})
    with pytest.raises(TruetickError, match="is never packed"):
        contents_of(keep / "keep.py")


def test_an_asset_that_only_this_machine_has_is_refused(keep, tmp_path):
    write(tmp_path, {"far.txt": ""})
    write(keep, {"keep.py": RULES.format(imports="", assets=(str(tmp_path / "far.txt"),))})
    with pytest.raises(TruetickError, match="relative to the rules file"):
        contents_of(keep / "keep.py")


def test_a_game_in_a_huge_folder_is_told_to_move(keep, monkeypatch):
    monkeypatch.setattr(data_files, "NAMES_MAX", 10)
    with pytest.raises(TruetickError, match="a folder of its own"):
        contents_of(keep / "keep.py")


@pytest.mark.parametrize("use", ["from keep import Keep", "host('keep.py')", "host('keep')"])
def test_the_hook_finds_the_game_of_a_script_and_runs_no_menu(keep, use):
    write(keep, {"main.py": f"import menu\n{use}\n", "menu.py": "raise SystemExit('the menu ran')\n"})
    with importing_privately():
        imports, copies, as_source = needs_of([str(keep / "main.py")], {})
    assert {(Path(folder) / Path(file).name).as_posix() for file, folder in copies} == {
        *(GAME | SERVICE),
        "main.py",
        "menu.py",
    }
    assert {"keep", "keep_view", "keep_service", "parts", "parts.walls"} < set(as_source)
    assert {"truetick_server.commands", "truetick.games.pong", "truetick.__main__", *as_source} < set(imports)


def test_the_hook_finds_a_game_that_is_installed_elsewhere(tmp_path):
    _, files = LAYOUTS["a module of a package"]
    write(tmp_path / "libraries", files | {"fort/flag.png": "", "other/flag.png": ""})
    write(tmp_path / "app", {"main.py": "import fort.keep"})
    with importing_privately():
        users = {"fort.keep": str(tmp_path / "libraries/fort/keep.py")}
        _, copies, _ = needs_of([str(tmp_path / "app/main.py")], users)
    in_fort = {f"fort/{Path(file).name}" for file, folder in copies if folder != "."}
    assert in_fort == {*files, "fort/flag.png"}
    assert len(copies) == len(in_fort) + 1


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has neither")
def test_execute_bits_and_links_survive_the_zip(tmp_path):
    folder = write(tmp_path / "keep", {"keep": "", "inner/library.so": ""})
    (folder / "keep").chmod(0o755)
    (folder / "link").symlink_to("inner")
    os.utime(folder / "keep", (0, 0))  # Some package managers date files so, and a zip begins in 1980.
    write_zip(tmp_path / "keep.zip", folder, {})
    with zipfile.ZipFile(tmp_path / "keep.zip") as archive:
        modes = {entry.filename: entry.external_attr >> 16 for entry in archive.infolist()}
        assert set(modes) == {"keep/keep", "keep/inner/", "keep/inner/library.so", "keep/link"}
        assert stat.S_IMODE(modes["keep/keep"]) == 0o755
        assert (stat.S_ISLNK(modes["keep/link"]), archive.read("keep/link")) == (True, b"inner")


def test_a_zip_that_fails_half_way_leaves_the_older_one(tmp_path, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(28, "No space left on device")

    write(tmp_path, {"keep.zip": "older", "keep/keep": ""})
    monkeypatch.setattr(zipfile.ZipFile, "writestr", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        write_zip(tmp_path / "keep.zip", tmp_path / "keep", {"a": "b"})
    assert ((tmp_path / "keep.zip").read_text(), sorted(os.listdir(tmp_path))) == (
        "older",
        ["keep", "keep.zip"],
    )


@pytest.fixture
def pyinstaller_that_fails(tmp_path, monkeypatch):
    folder = write(tmp_path / "tools", {"PyInstaller/__init__.py": "raise SystemExit('out of luck')"})
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.syspath_prepend(folder)


@pytest.mark.usefixtures("pyinstaller_that_fails")
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "out of luck\ntruetick: PyInstaller failed"),
        (["--server", "my server"], "not a server's address"),
        (["-o", "pong.py"], "ends in .zip"),
        (["-o", "nowhere/pong.zip"], "no such folder"),
    ],
)
def test_a_pack_that_fails_says_why_and_leaves_the_older_zip(call, arguments, cause):
    Path("pong.zip").write_text("older")
    status, _, err = call("pack", "pong", "-o", "pong.zip", *arguments)
    assert (status, cause in err, Path("pong.zip").read_text()) == (2, True, "older"), err


def test_without_pyinstaller_pack_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "PyInstaller", None)
    with pytest.raises(TruetickError, match="pip install pyinstaller"):
        building.pack("pong", None, None)


@pytest.mark.slow
def test_the_licences_are_those_of_the_modules_in_the_program():
    pytest.importorskip("PyInstaller")
    text = licences_of(["click.core", "numpy/_core/_multiarray_umath.so", "json"])
    assert ("Pallets" in text, "NumPy Developers" in text, "PYTHON SOFTWARE FOUNDATION" in text) == (
        True,
    ) * 3
    assert "\nwebsockets " not in text


@pytest.mark.parametrize("arguments", [[], ["-m"], ["-m", "pip"], ["--name", "-m", "truetick"]])
def test_a_frozen_program_keeps_arguments_that_are_not_for_the_engine(monkeypatch, arguments):
    monkeypatch.setattr(sys, "argv", ["game", *arguments])
    children.take_over()
    assert sys.argv == ["game", *arguments]


def test_a_frozen_child_runs_its_module_and_shows_no_dialog_if_that_raises(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["game", "-P", "-B", "-m", "truetick_server.storage.pruner", "x"])
    monkeypatch.delitem(sys.modules, "truetick_server.storage.pruner", raising=False)
    with pytest.raises(SystemExit, match="1"):
        children.take_over()
    assert "main() missing 2 required positional arguments" in capsys.readouterr().err


def test_in_a_frozen_program_the_engines_frames_are_not_the_games(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    files = [str(tmp_path / "keep.py"), "pymunk/space.py", "truetick/world/world.py"]
    assert list(map(game_file_test(), files)) == [True, False, False]
    assert list(map(game_file_test(libraries=True), files)) == [True, True, False]


def test_logs_are_bounded_in_size_and_in_number(tmp_path, monkeypatch):
    monkeypatch.setattr(run_log, "LOG_BYTES_MAX", 1000)
    write(tmp_path, {f"run-2001{day:04}-000000-1.log": "" for day in range(101, 120)} | {"mine.log": ""})
    with run_log.open_log(tmp_path) as log:
        for text in ["x" * 5000, *["a line"] * 500, "the end \udc80"]:
            print(text, file=log)
            assert os.path.getsize(log.name) <= 1000
    assert Path(log.name).read_text().endswith("a line\nthe end \\udc80\n")
    kept = sorted(os.listdir(tmp_path))
    assert (len(kept), kept[:2]) == (run_log.LOGS_MAX + 1, ["mine.log", "run-20010111-000000-1.log"])


@pytest.fixture
def run_packed(monkeypatch, tmp_path):
    """Runs a packed program's main, with that in place of the command line. Returns the messages it shows."""

    def run(command):
        shown = []
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "_MEIPASS", str(tmp_path), raising=False)
        monkeypatch.setattr(program.faulthandler, "enable", lambda _: None)
        monkeypatch.setattr(program, "_show", lambda _, message: shown.append(message))
        monkeypatch.setattr(cli, "main", command)
        with monkeypatch.context() as patch:
            for name, value in {
                "stdout": None,
                "stderr": None,
                "argv": ["keep"],
                "path": [*sys.path],
            }.items():
                patch.setattr(sys, name, value)
            with pytest.raises(SystemExit):
                program.main("keep", ".", "keep.py", "example.org")
            if sys.stderr:
                sys.stderr.close()
        return shown

    return run


def test_a_crash_leaves_a_log_and_a_message_that_names_it(run_packed, truetick_home):
    (message,) = run_packed(lambda: {}[" ".join(sys.argv)])
    (log,) = truetick_home.glob("games/keep/logs/*")
    assert str(log) in message
    assert "KeyError: 'keep launch keep.py --server=example.org'" in log.read_text()


@pytest.mark.parametrize(("status", "messages"), [(None, 0), (0, 0), (130, 0), (1, 1), (2, 1)])
def test_only_a_failure_gets_a_message(run_packed, status, messages):
    assert len(run_packed(lambda: sys.exit(status))) == messages


def test_a_game_runs_where_no_log_can_be_written(run_packed, truetick_home):
    truetick_home.write_text("a file")
    assert run_packed(sys.exit) == []
    assert "No log could be written" in run_packed(lambda: 1 / 0)[0]


def test_a_games_icon_becomes_a_windows_icon(keep, tmp_path):
    picture = pygame.Surface((16, 8))
    picture.fill("red")
    with importing_privately():
        rules = load_rules(keep / "keep.py")
    write_windows_icon(rules, tmp_path / "icon.ico")
    assert not (tmp_path / "icon.ico").exists()
    pygame.image.save(picture, keep / "icon.png")
    write_windows_icon(rules, tmp_path / "icon.ico")
    with PIL.Image.open(tmp_path / "icon.ico") as icon:
        assert (icon.format, icon.size) == ("ICO", (256, 256))
        assert (icon.getpixel((128, 128)), icon.getpixel((128, 5))[3]) == ((255, 0, 0, 255), 0)
