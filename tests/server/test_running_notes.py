"""The note of whose code a process is running, as the next process reads it."""

import subprocess
import sys
import threading

from truetick_server.storage import running
from truetick_server.storage.folder import Folder
from truetick_server.storage.running import forget, sightings

from tests.test_commands import posix

DIES = """
import os, sys, types
from pathlib import Path
from truetick_server.storage.hook_marks import HookMarker
from truetick_server.storage.running import RunningNote
note = RunningNote()
note.store(types.SimpleNamespace(claims_path=Path(sys.argv[1]), prefix=sys.argv[2], running=note))
with note.room("fine", 3):
    pass
with note.room("café", 7) as slot:
    slot.at(8)
    if sys.argv[3] == "hung":
        slot.mark_hung()
    if sys.argv[3].startswith("abort"):
        import resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        world = types.SimpleNamespace(_state=types.SimpleNamespace(hook="step"))
        hook = lambda world: sys.argv[3] == "abort in a hook" and os.abort()
        HookMarker(slot, int).call_hook(hook, world)
        os.abort()
    if sys.argv[3] != "idle":
        os._exit(1)
os._exit(1)
"""


def die(folder, how):
    subprocess.run([sys.executable, "-c", DIES, folder.claims_path, folder.prefix, how], check=False)


def test_a_death_names_the_room_and_tick_until_it_is_forgotten(tmp_path):
    folder = Folder(tmp_path, "game")
    for how in ("killed", "idle", "hung"):
        die(folder, how)
    killed, hung = sightings(folder)
    assert killed[:3] == ("café", 8, False)
    assert hung[:3] == ("café", 8, True)
    forget(folder, killed)
    assert sightings(folder) == [hung]
    folder.close()


@posix
def test_a_fatal_signal_is_noted_only_if_it_is_raised_in_a_hook(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONFAULTHANDLER", raising=False)
    folder = Folder(tmp_path, "game")
    die(folder, "abort in a hook")
    die(folder, "abort after it")
    assert [(death.hook, death.crashed) for death in sightings(folder)] == [("step", True), ("", False)]
    folder.close()


def test_a_process_that_is_alive_is_not_sighted_and_leaves_nothing(tmp_path):
    ours = Folder(tmp_path, "game", shared=True)
    theirs = Folder(tmp_path, "game", shared=True)
    theirs.running.store(theirs)
    with theirs.running.room("busy", 1):
        assert sightings(ours) == []
    theirs.running.close()
    assert sightings(ours) == []
    assert theirs.running.path.exists() == (sys.platform == "win32")  # It deletes no file that is mapped.
    ours.close()
    theirs.close()


def test_old_notes_are_deleted(tmp_path, monkeypatch):
    folder = Folder(tmp_path, "game")
    die(folder, "idle")
    die(folder, "killed")
    home = tmp_path / ".truetick" / "running"
    monkeypatch.setattr(running, "EMPTY_NOTE_SECONDS_MAX", 0)
    assert len(sightings(folder)) == len(list(home.iterdir())) == 1
    monkeypatch.setattr(running, "NOTE_SECONDS_MAX", 0)
    assert sightings(folder) == list(home.iterdir()) == []
    folder.close()


def test_each_thread_has_its_own_slot():
    note = running.RunningNote()
    with note.room("ticking", 1):
        thread = threading.Thread(target=lambda: note.slot().enter(running.label_for("resuming"), 2))
        thread.start()
        thread.join()
        busy = [(slot.room, slot.tick) for slot in note.memory.slots if slot.is_busy]
    assert busy == [("ticking", 1), ("resuming", 2)]
