"""Packed games, played by key presses. `.ci/pack` builds them, and runs this in a network of its own.

PACKED is the folder of zips. If WINE is a folder that `.ci/windows-python` has built, one of each two players
is on Windows.
"""

import os
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from truetick.loading.rules import load_rules
from truetick_client import connect

from tests.packed.machine import PATIENCE, Machine
from tests.processes import listening, run, serving, wait_until

TOWERS = Path(__file__).parents[2] / "docs/examples/towers/towers.py"
CAMP = TOWERS.parents[1] / "camp/camp.py"
PACKED = Path(os.environ["PACKED"])
WINE = Path(os.environ["WINE"]) if os.environ.get("WINE") else None
SYSTEMS = [("linux", "windows"), ("windows", "linux")] if WINE else [("linux", "linux")]
LAN_ADDRESS = "192.168.77.1:8765"  # `.ci/pack` gives the network this address.
SERVER = "192.168.77.1:9000"
XP_FOR_A_ROUND = 60


@pytest.fixture
def machine(tmp_path):
    def make(who, system, zip_name="towers", game="towers"):
        wine = WINE if system == "windows" else None
        return stack.enter_context(Machine(tmp_path / who, PACKED / f"{zip_name}-{system}.zip", game, wine))

    with ExitStack() as stack:
        yield make


class Watcher:
    """Sees the room as a spectator."""

    def __init__(self, url, **room):
        self._kinds = {kind.__name__: kind for kind in load_rules(TOWERS).game.entities}
        self.client = connect(url, game=TOWERS, spectate=True, **room)

    def wait_for(self, condition):
        def holds():
            frame = self.client.update()
            self.world = frame and frame.world
            return frame and frame.connected and condition()

        wait_until(holds, PATIENCE)

    def phase(self):
        return self.world.one(self._kinds["Round"]).phase.name

    def seats(self):
        """The name and the experience of each connected player, by their id."""
        players = self.world.players
        connected = [one for one in self.world[self._kinds["Progress"]] if players[one.owner].connected]
        return {one.owner: (players[one.owner].name, one.xp) for one in connected}


def play_a_round(watcher, ann, bob):
    """Eight slimes cannot take fifteen lives, so one wave is won with no tower."""
    watcher.wait_for(lambda: watcher.seats() == {1: ("Ann", 0), 2: ("Zoë 太郎", 0)})
    for phase in ("BREAK", "WAVE"):
        for player in (ann, bob):
            player.look(f"before-{phase.lower()}")
            player.press("r")
        watcher.wait_for(lambda phase=phase: watcher.phase() == phase)
    watcher.wait_for(lambda: watcher.phase() == "WON")
    seats = {1: ("Ann", XP_FOR_A_ROUND), 2: ("Zoë 太郎", XP_FOR_A_ROUND)}
    assert watcher.seats() == seats
    time.sleep(1)  # For the picture.
    ann.look("won")
    return seats


def kill_and_come_back(player, *arguments):
    player.kill_window()
    player.wait_for_all_to_end()
    player.start(*arguments)
    player.look("after-a-kill")
    player.press("Return")
    seat = player.wait_for("connected to towers")
    player.look("back")
    return seat


def leave(player):
    player.hold_escape_until(lambda: "You left the game" in player.log())
    player.wait_for("showing the title screen")
    player.look("left")


def close(player):
    player.press("alt+F4")
    player.wait_for_all_to_end()
    assert player.process.wait(PATIENCE) == 0, player.log()


@pytest.mark.parametrize(("hosts", "joins"), SYSTEMS)
def test_one_hosts_and_one_joins(machine, hosts, joins):
    ann = machine("ann", hosts)
    bob = machine("bob", joins)
    ann.start()
    ann.look("title")
    ann.type("Ann")
    ann.press("Return", "Return", "Right", "Down", "Down", "1", "Down", "Down")
    ann.look("host-page")
    ann.press("Return")
    ann.wait_for("connected to towers: player 1")
    bob.start()
    bob.paste("Zoë 太郎")
    bob.press("Return", "Down", "Return")
    bob.type(LAN_ADDRESS)
    bob.look("join-page")
    bob.press("Return")
    bob.wait_for("connected to towers: player 2")

    watcher = Watcher(LAN_ADDRESS)
    with watcher.client:
        seats = play_a_round(watcher, ann, bob)
        assert kill_and_come_back(bob).endswith("player 2")
        watcher.wait_for(lambda: watcher.seats() == seats)
        assert kill_and_come_back(ann).endswith("player 1")
    watcher = Watcher(LAN_ADDRESS)
    with watcher.client:
        watcher.wait_for(lambda: watcher.seats() == seats)
    leave(ann)
    bob.wait_for("The host has stopped the game")
    bob.look("host-left")
    assert (ann.helpers(), listening(8765)) == ([], False)

    # Hosting again is for this computer alone unless the player says otherwise, and closing ends the server.
    close(ann)
    ann.start()
    ann.press("Return", "Up", "Up", "Return")
    ann.wait_for("connected to towers: player 1")
    bob.press("Down", "Return", "Return")
    bob.wait_for("No game answered")
    close(ann)
    close(bob)

    recordings = list(ann.data.glob("recordings/*.ttr"))
    assert len(recordings) >= 3
    for recording in recordings:
        verified = run("verify", recording, "--game", TOWERS)
        assert (verified.returncode, "bit for bit" in verified.stdout) == (0, True), verified.stderr


@pytest.mark.parametrize(("opens", "enters"), SYSTEMS)
def test_a_private_room_on_a_server(machine, tmp_path, opens, enters):
    ann = machine("ann", opens, "towers-server")
    bob = machine("bob", enters, "towers-server")
    host, port = SERVER.split(":")
    with serving(TOWERS, f"--host={host}", f"--port={port}", "--no-main", cwd=tmp_path):
        ann.start()
        ann.look("title")
        ann.type("Ann")
        ann.press("Return", "Down", "Return", "1", "Down", "Down")
        ann.look("room-page")
        ann.press("Return")
        ann.wait_for("connected to towers: player 1")
        code = ann.remembered()["unfinished"]["code"]
        bob.start()
        bob.paste("Zoë 太郎")
        bob.press("Return", "Down", "Down", "Return")
        bob.type("aaaaaa")
        bob.press("Return")
        bob.wait_for("No room has that code")
        bob.look("wrong-code")
        bob.type(code.lower())
        bob.press("Return")
        bob.wait_for("connected to towers: player 2")

        watcher = Watcher(SERVER, code=code)
        with watcher.client:
            seats = play_a_round(watcher, ann, bob)
            assert "player 1" in kill_and_come_back(ann)
            assert "player 2" in kill_and_come_back(bob)
            watcher.wait_for(lambda: watcher.seats() == seats)
        for player in (ann, bob):
            leave(player)
            close(player)
    assert run("verify", tmp_path / "recordings", "--game", TOWERS).returncode == 0


@pytest.mark.parametrize("system", dict(SYSTEMS))
def test_a_crash_leaves_a_log_and_a_message(machine, system):
    ann = machine("ann", system)
    ann.start()
    (pictures,) = ann.program.parent.glob("_internal/game/pictures")
    shutil.rmtree(pictures)
    ann.press("Return", "Return", "Up", "Up", "Return")
    ann.wait_for("FileNotFoundError")
    ann.wait_for_window("towers")
    ann.look("message")
    assert (ann.helpers(), listening(8765)) == ([], False)
    ann.press("Return")
    assert ann.process.wait(PATIENCE) == 1


@pytest.mark.parametrize("system", dict(SYSTEMS))
def test_an_authors_own_menu_is_built_with_no_flags(machine, system):
    ann = machine("ann", system, "camp_menu", "camp_menu")
    data = ann.data.with_name("camp")
    ann.open()
    ann.wait_for_window("pygame window")
    ann.press("h")
    recordings = data / "recordings"
    wait_until(lambda: "ann" in run("state", recordings, "--game", CAMP).stdout, PATIENCE)
    time.sleep(3)  # For the picture.
    ann.look("playing")
    ann.hold_escape_until(lambda: not ann.helpers())
    ann.look("menu")
    ann.press("alt+F4")
    ann.wait_for_all_to_end()
    assert run("verify", recordings, "--game", CAMP).returncode == 0
    assert (data / "camp-service").is_dir()
