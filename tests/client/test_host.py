"""`truetick_client.host`, with real processes on loopback."""

import ipaddress
import json
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import truetick as tt
from truetick.games.pong import Pong
from truetick_client import Disconnected, connect, host
from truetick_client.hosting import addresses
from truetick_client.hosting.server_process import PortInUse

from tests.processes import environment, free_port, started, wait_until

CAMP = Path(__file__).parents[2] / "docs/examples/camp/camp.py"
PATIENCE = 60
GAME = """
import truetick as tt

class Dot(tt.Entity):
    x = tt.Int()

class Tiny(tt.Game):
    entities = (Dot,)

    def step(self, world, inputs):
        {step}
"""


def write_game(folder, step="pass", before="", after=""):
    # Each test's game has its own name, since this process keeps the modules that it has loaded.
    path = folder / f"{folder.name}.py"
    path.write_text(before + GAME.format(step=step) + after)
    return path


def running_of(processes):
    def is_running(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return list(filter(is_running, processes))


def command_lines_of(processes):
    """None if one of them cannot be read just now, as on Windows while it starts or ends."""
    with suppress(psutil.Error, OSError):
        return [process.cmdline() for process in running_of(processes)]


def frame_of(client, condition=lambda frame: True):
    return wait_until(lambda: (frame := client.update()) and condition(frame) and frame, PATIENCE)


@contextmanager
def hosting_program(game, *, then="sys.stdin.readline()", **arguments):
    """A program that hosts. It has `url`, and `family` has the processes that it started for that."""
    program = f"""
import os, sys, time, truetick_client
with truetick_client.host({str(game)!a}, **{ ({"port": 0} | arguments)!a}) as server:
    print(server.url, flush=True)
    sys.stdin.readline()
    {then}
"""
    with started([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.url = process.stdout.readline().strip()
        process.family = psutil.Process(process.pid).children(recursive=True)
        assert len(process.family) >= 2
        try:
            yield process
        finally:
            for member in running_of(process.family):
                with suppress(psutil.NoSuchProcess):
                    member.kill()


def go_on(process):
    process.stdin.write("\n")
    process.stdin.flush()


def test_a_hosted_game_has_its_settings_password_and_folder_and_leaves_nothing_running(
    truetick_home, verified, monkeypatch
):
    monkeypatch.setenv("TRUETICK_TICK_RATE", "7")  # It is meant for the commands.
    password = "pa$$ wörd"
    before = set(psutil.Process().children(recursive=True))
    with host("arena", port=0, settings={"rocks": 3}, password=password) as server:
        family = set(psutil.Process().children(recursive=True)) - before
        commands = wait_until(lambda: command_lines_of(family), PATIENCE)
        assert any("serve" in command for command in commands)
        assert not any("wörd" in " ".join(command) for command in commands)
        assert server.addresses == [server.url.removeprefix("ws://")]
        with pytest.raises(Disconnected, match="needs a password"):
            connect(server.url)
        with connect(server.url, password=password) as client:
            assert frame_of(client).settings.rocks == 3
            assert client.vitals.frames >= 1
    wait_until(lambda: not running_of(family))
    assert server.folder == truetick_home / "games" / "arena"
    assert "serving arena" in (log := (server.folder / "server.log").read_text())
    assert " 7 ticks and" not in log
    assert verified(next(server.folder.glob("recordings/*.ttr")), "arena") > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"settings": {"rock": 1}}, "no setting 'rock'"),
        ({"port": "80"}, "the port must be"),
        ({"listen": ""}, "listen takes an address"),
        ({"password": ""}, "For no password, give None"),
    ],
)
def test_bad_arguments_start_nothing(arguments, message):
    with pytest.raises(tt.TruetickError, match=message):
        host("arena", **arguments)


def test_a_class_that_another_process_cannot_find_is_refused():
    class Local(Pong):
        pass

    with pytest.raises(tt.TruetickError, match="Move Local to a file of its own"):
        host(Local)


def test_addresses_are_in_the_order_that_a_friend_should_try(monkeypatch):
    found = {
        "lo": "127.0.0.1",
        "docker0": "172.17.0.1",
        "Ethernet 2": "169.254.3.3",
        "vEthernet (WSL)": "192.168.80.1",
        "tailscale0": "100.64.1.2",
        "tun0": "10.8.0.2",
        "Wi-Fi": "192.168.1.20",
        "eth0": "2001:db8::5",
        "eth1": "fe80::1%eth1",
    }
    monkeypatch.setattr(
        addresses, "_interfaces", lambda: [(n, ipaddress.ip_address(a)) for n, a in found.items()]
    )
    expected = ["192.168.1.20", "10.8.0.2", "100.64.1.2", "169.254.3.3", "192.168.80.1", "172.17.0.1"]
    assert addresses.addresses_of("0.0.0.0", 9) == [f"{address}:9" for address in expected]
    assert addresses.addresses_of("::", 9) == ["[2001:db8::5]:9"]
    assert addresses.addresses_of("10.8.0.2", 9) == ["10.8.0.2:9"]
    assert addresses.own_url("0.0.0.0", 9) == "ws://127.0.0.1:9"
    found = {"lo": "127.0.0.1"}
    assert addresses.addresses_of("0.0.0.0", 9) == ["127.0.0.1:9"]


def test_this_machines_interfaces_can_be_read():
    assert any(address.is_loopback for _, address in addresses._interfaces())


@pytest.mark.slow
def test_a_server_that_cannot_start_says_why(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as busy,
        pytest.raises(PortInUse, match="already in use: close the game"),
        host("pong", port=busy.getsockname()[1]),
    ):
        pass
    game = write_game(tmp_path, after="\n    def start(self, world):\n        1 / 0\n")
    with (
        pytest.raises(tt.TruetickError, match=r"in start.*\(ZeroDivisionError: division"),
        host(game, port=0),
    ):
        pass
    with pytest.raises(tt.TruetickError, match=f"cannot use .*{game.name}"), host("pong", 0, folder=game):
        pass


@pytest.mark.slow
def test_a_game_in_the_main_file_needs_a_guard(tmp_path):
    use = "import truetick_client\nwith truetick_client.host(Tiny, port=0) as server:\n print(server.url)\n"

    def run(after):
        command = [sys.executable, write_game(tmp_path, after=after)]
        return subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=120)

    assert "would run your whole program again" in run(use).stderr
    assert run("if __name__ == '__main__':\n " + use.replace("\n", "\n ")).stdout.startswith("ws://")
    assert "the rules call `host`" in run("if __name__ == '__main__':\n pass\n" + use).stderr


@pytest.mark.slow
def test_a_killed_host_gets_its_room_back_and_one_that_left_does_not():
    port = free_port()
    with hosting_program(CAMP, port=port) as first, connect(first.url, game=CAMP, name="bob") as friend:
        with connect(first.url, game=CAMP, name="ann", reconnect=0) as ann:
            seat = ann.player
            tick = frame_of(ann).world.tick
            first.kill()
            first.wait()
            frame_of(friend, lambda frame: not frame.connected)
            wait_until(lambda: ann._error, PATIENCE)
        friends_seat = friend.player
        with hosting_program(CAMP, port=port, then="pass") as second:
            with connect(second.url, game=CAMP, name="ann") as ann:
                assert (ann.player, frame_of(ann).world.tick >= tick) == (seat, True)
            frame_of(friend, lambda frame: frame.connected)
            assert friend.player == friends_seat
            go_on(second)
            assert second.wait(PATIENCE) == 0
        with pytest.raises(Disconnected, match=r"^the server is shutting down$"):
            frame_of(friend, lambda frame: False)
    with host(CAMP, port=0) as third, connect(third.url, game=CAMP, name="cy") as client:
        assert (client.player, len(frame_of(client).world.players)) == (1, 1)


@pytest.mark.slow
def test_two_hosts_of_one_game_share_its_saves():
    with host(CAMP, port=0) as one, host(CAMP, port=0) as two:
        for visit, server in enumerate((one, two), start=1):
            with connect(server.url, game=CAMP, name="ann") as client:
                world = frame_of(client, lambda frame: frame.world.players).world
                progress = next(kind for kind in world.kinds if kind.__name__ == "Progress")
                assert world.one(progress).visits == visit
    assert {"recordings", "recordings-2", "server.log", "server-2.log"} < {
        p.name for p in one.folder.iterdir()
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "then"),
    [
        ("pass", "os._exit(0)"),
        # The forked process keeps the pipe open until the test closes its input.
        ("pass", "os.fork() or sys.stdin.read(); os._exit(0)"),
        ("while __import__('os').path.exists(__file__ + '.hang'): pass", "os._exit(0)"),
    ],
    ids=["exit", "fork", "hang"],
)
def test_no_server_outlives_its_program(tmp_path, step, then):
    if "fork" in then and sys.platform == "win32":
        pytest.skip("Windows cannot fork")
    game = write_game(tmp_path, step)
    with hosting_program(game, then=then) as program:
        Path(f"{game}.hang").touch()
        go_on(program)
        program.wait(PATIENCE)
        wait_until(lambda: not running_of(program.family), PATIENCE)


@pytest.mark.slow
def test_a_server_that_hangs_in_native_code_as_it_loads_is_ended_too(tmp_path):
    hang = (
        "import os, re\nif 'TRUETICK_IS_HOSTED' in os.environ:\n"
        "    open(__file__ + '.hung', 'w').close()\n    re.match('(a+)+$', 'a' * 34 + 'b')\n"
    )
    game = write_game(tmp_path, before=hang)
    program = f"import truetick_client\nwith truetick_client.host({json.dumps(str(game))}, port=0): pass"
    with started([sys.executable, "-c", program]) as process:
        wait_until(Path(f"{game}.hung").exists, PATIENCE)
        family = psutil.Process(process.pid).children(recursive=True)
    wait_until(lambda: not running_of(family))
