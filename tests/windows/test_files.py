"""What Windows does differently with files. Each test must hold on every system, unless it is skipped."""

import os
import sys
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest

from truetick import windows
from truetick.cli import shrink
from truetick.cli.export import _csv_paths
from truetick.loading.rules import load_rules
from truetick.loading.sources import with_neighbours
from truetick_server.saves.sqlite import uri_of
from truetick_server.storage import running
from truetick_server.storage.folder import Folder

from tests.test_commands import own_pong

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="other systems have no such rule")


@windows_only
@pytest.mark.parametrize("change", ["replace", "delete"])
def test_a_pointer_changes_though_another_program_is_reading_it(tmp_path, monkeypatch, change):
    folder = Folder(tmp_path, "game")
    folder.remember("main", Path("one.ttr"))
    (pointer,) = folder.pointers()
    with pointer.open("rb") as scanner:
        monkeypatch.setattr(windows, "sleep", lambda seconds: scanner.close())
        if change == "replace":
            folder.remember("main", Path("two.ttr"))
        else:
            folder.drop(pointer)
        assert scanner.closed
    assert folder.latest_parts() == ([tmp_path / "two.ttr"] if change == "replace" else [])
    folder.close()


@pytest.mark.parametrize(("winerror", "seconds"), [(32, windows.IN_USE_SECONDS_MAX), (None, 0)])
def test_the_wait_for_a_file_is_bounded_and_only_for_one_in_use(monkeypatch, winerror, seconds):
    waits = []
    monkeypatch.setattr(windows, "sleep", waits.append)
    error = PermissionError()
    error.winerror = winerror

    def refuse():
        raise error

    with pytest.raises(PermissionError):
        windows.when_not_in_use(refuse)
    assert sum(waits) == pytest.approx(seconds)


def test_servers_that_stop_in_order_do_not_pile_up_running_notes(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "EMPTY_NOTE_SECONDS_MAX", -1)
    for _ in range(3):
        folder = Folder(tmp_path, "game")
        folder.running.store(folder)
        folder.running.close()
        folder.close()
        del folder  # Its process would have ended, and so unmapped the note.
    assert len(list(tmp_path.glob(".truetick/running/*"))) <= 1


def test_a_class_is_not_taken_for_a_module_of_the_same_name_in_another_case(tmp_path):
    package = tmp_path / "camp"
    package.mkdir()
    for name in ("__init__", "fire", "tent"):
        (package / f"{name}.py").touch()
    (package / "rules.py").write_text("from . import Tent\nfrom . import fire, tent\n")
    assert [file.name for file in with_neighbours(package / "rules.py")] == ["rules.py", "fire.py", "tent.py"]


def test_a_shrunk_test_on_another_drive_names_the_rules_by_their_whole_path(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    rules = load_rules(own_pong(tmp_path))
    del sys.modules[rules.module.__name__]

    def across_drives(path, start):
        raise ValueError("path is on mount 'C:', start on mount 'D:'")

    if sys.platform != "win32":
        monkeypatch.setattr(os.path, "relpath", across_drives)
    other_drive = "Y:/" if tmp_path.drive.upper() != "Y:" else "X:/"
    assert Path(eval(shrink._game_argument(rules, Path(other_drive)))) == rules.files[0]


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\school\ann\saves.sqlite"), "file:////school/ann/saves.sqlite"),
        (PureWindowsPath(r"C:\My #1\saves.sqlite"), "file:///C:/My%20%231/saves.sqlite"),
        (PurePosixPath("/srv/saves.sqlite"), "file:///srv/saves.sqlite"),
    ],
)
def test_the_saves_may_be_on_a_shared_drive(path, uri):
    assert uri_of(path) == uri


@windows_only
def test_no_file_of_ours_is_named_like_a_device(call, tmp_path):
    paths = _csv_paths(["Con", "Aux", "Cone"], tmp_path)
    assert [path.name for path in paths.values()] == ["Con_.csv", "Aux_.csv", "Cone.csv"]
    for name in ("aux", "Com1", "nul"):
        status, _, err = call("new", name)
        assert (status, "for a device" in err) == (2, True), err


@windows_only
def test_a_path_that_is_too_long_is_named_as_the_cause():
    long = FileNotFoundError(2, "No such file or directory", "C:\\" + "folder\\" * 40 + "key")
    short = FileNotFoundError(2, "No such file or directory", "C:\\key")
    assert "too long for Windows" in windows.reason_of(long)
    assert windows.reason_of(short) == "No such file or directory"
