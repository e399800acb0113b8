"""TLS, the nginx recipe, logs and flags, through the real commands."""

import json
import logging
import re
import subprocess
import threading
from dataclasses import fields
from pathlib import Path

import pytest

from truetick.protocol.server.limits import Limits
from truetick_client import Disconnected, connect
from truetick_server.observing import logs

from tests.processes import free_port, get, listening, run, serving, started, wait_until
from tests.test_commands import own_pong

ROOT = Path(__file__).parents[2]


@pytest.fixture
def certificate(needs, tmp_path):
    needs("openssl")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    (tmp_path / "empty.cnf").touch()  # On Windows, openssl may not find its own.
    command += " -config empty.cnf -addext basicConstraints=critical,CA:TRUE"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    return tmp_path / "cert.pem"


def test_tls_by_flags_with_a_login_function_and_json_logs(certificate, tmp_path, monkeypatch, call):
    page = (ROOT / "docs" / "serving" / "deploying.md").read_text(encoding="utf-8")
    (code,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (tmp_path / "login.py").write_text(
        code + "\nasync def look_up(token): return {'abc': 'Zoë'}.get(token)\n", encoding="utf-8"
    )
    options = ["--tls-cert=cert.pem", "--tls-key=key.pem", "--auth=login.py:check", "--log-format=json"]
    with serving("pong", *options, cwd=tmp_path, stderr=subprocess.PIPE) as server:
        with pytest.raises(Disconnected, match="certificate is not trusted"):
            connect(server.url)
        with pytest.raises(Disconnected, match="write wss://"):
            connect(server.url.replace("wss:", "ws:"))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with connect(server.url, password="abc", room="den") as client:
            assert wait_until(client.update).world.players[1].name == "Zoë"
            assert "den   1 of 2 players" in call("rooms", server.url, "--password=abc")[1]
            assert "login was refused" in call("rooms", server.url)[2]
        lines = [json.loads(line) for line in server.communicate(timeout=20)[1].splitlines()]
    assert {"level": "info", "message": "player 1 (Zoë) joined", "room": "den"} in [
        {key: value for key, value in line.items() if key != "time"} for line in lines
    ]


def test_the_nginx_recipe(needs, certificate, tmp_path, monkeypatch, call):
    needs("nginx")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    port = free_port()
    with serving(
        "pong", "--behind-proxy", "--password=pw", "--no-record", stderr=subprocess.DEVNULL
    ) as server:
        site = (ROOT / "docker" / "nginx.conf").read_text(encoding="utf-8")
        site = site.replace("443", f"127.0.0.1:{port}").replace(
            "127.0.0.1:8765", server.url.removeprefix("ws://")
        )
        site = re.sub(r"/etc/\S+/(\w+\.pem)", rf"{tmp_path}/\1", site)
        temporary = "".join(
            f"{name}_temp_path {tmp_path};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        config = f"daemon off; master_process off; pid {tmp_path}/pid; events {{}}"
        config += f"http {{ access_log off; {temporary}\n{site} }}"
        (tmp_path / "nginx.conf").write_text(config, encoding="utf-8")
        with started(["nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf"]):
            wait_until(lambda: listening(port))
            with connect(f"https://127.0.0.1:{port}", password="pw", any_room=True) as client:
                wait_until(lambda: (frame := client.update()) and frame.world.tick > 10)
                assert "1 of 2 players" in call("rooms", f"https://127.0.0.1:{port}", "--password=pw")[1]
            with pytest.raises(OSError, match="404"):
                get(f"https://127.0.0.1:{port}", "/metrics")


def test_a_log_that_nobody_reads_holds_up_nothing_and_says_what_it_left_out(monkeypatch):
    stuck, awake, lines = threading.Event(), threading.Event(), []
    log = logging.getLogger("truetick")

    def emit(record):
        stuck.set()
        awake.wait(20)
        lines.append(record.getMessage())

    output = logging.Handler()
    output.emit = emit
    monkeypatch.setattr(log, "handlers", [output])
    monkeypatch.setattr(logs, "LINES_WAITING_MAX", 5)
    with logs.relayed_logs("text"):
        log.warning("first")
        assert stuck.wait(20)  # From here on, no line leaves the queue to make room for another.
        for _ in range(19):
            log.warning("again")
        awake.set()
        wait_until(lambda: len(lines) >= 6)
        log.warning("last")
    assert lines == ["first", *["again"] * 5, "last (14 lines left out before this)"]


def test_the_docs_give_every_limit_and_its_default():
    rows = dict(
        re.findall(
            r"^\| `(\w+)` \| ([\d,.]+) \|",
            (ROOT / "docs" / "reference" / "limits.md").read_text(encoding="utf-8"),
            re.MULTILINE,
        )
    )
    assert {name: float(value.replace(",", "")) for name, value in rows.items()} == {
        field.name: field.default for field in fields(Limits)
    }


def test_an_empty_password_in_the_environment_does_not_leave_the_server_open(call, monkeypatch):
    monkeypatch.setenv("TRUETICK_PASSWORD", "")
    assert "cannot be empty" in call("serve", "pong", "--port=0", "--ticks=1")[2]


def test_json_logs_stay_json_when_the_game_raises_and_the_profile_names_each_part(tmp_path):
    slow = "        __import__('time').sleep(0.03), 1 / (world.tick - 9)\n        ball, score ="
    result = run(
        "serve",
        own_pong(tmp_path, "        ball, score =", slow),
        "--port=0",
        "--log-format=json",
        "--profile",
        cwd=tmp_path,
    )
    *lines, last = map(json.loads, result.stderr.splitlines())
    assert (result.returncode, last["level"], "ZeroDivisionError" in last["traceback"]) == (1, "error", True)
    said = "\n".join(line["message"] for line in lines)
    assert re.search(r"tick \d took .* The largest part was \w+", said)
    assert {"step", "control", "encoding", "recording"} <= set(re.findall(r"^  (\w+)", said, re.MULTILINE))


@pytest.mark.slow
def test_the_profile_tells_audience_from_visible_and_no_tick_waits_for_an_import(tmp_path):
    hooks = """    def visible(self, world, player):
        return {Paddle: False}

    def audience(self, world, player):
        assert "numpy.ma" in __import__("sys").modules
        return __import__("time").sleep(0.05) or 1

    def step("""
    with serving(
        own_pong(tmp_path, "    def step(", hooks), "--profile", cwd=tmp_path, stderr=subprocess.PIPE
    ) as server:
        run("bots", server.url, "--count=1", "--seconds=0.5")
        said = server.communicate(timeout=20)[1]
    rows = re.findall(r" (audience|visible) +[\d,]+ +([\d,]+)", said)
    worst = {part: int(micros.replace(",", "")) for part, micros in rows}
    assert (worst["audience"] >= 50_000, "visible" in worst) == (True, True)


def test_flags_that_cannot_work_get_one_line_and_status_2(call, tmp_path):
    (tmp_path / "blocking.py").write_text("def check(login): return True")
    for arguments, cause in (
        (["serve", "pong", "--resume", "--no-record"], "--resume needs a recording"),
        (["serve", "--from=x", "--resume"], "run it once with --no-resume"),
        (["serve", "pong", "--origin=http://["], "https://example.com"),
        (["serve", "pong", "--keep=lots"], "a size such as"),
        (["serve", "pong", "--limit=rooms"], "--limit takes NAME=VALUE"),
        (["serve", "pong", "--password="], "cannot be empty"),
        (["serve", "pong", "--auth=blocking.py:check"], "async def check"),
        (["serve", "pong", "--tls-cert=blocking.py"], "must be PEM"),
        (["serve", "pong", "--origin=example.com"], "https://example.com"),
        (["serve", "pong", "--port=0", "--record=blocking.py"], "it is not a folder"),
        (["play", "--room=../x"], "a room's name is"),
        (["play", "ws://me:secret@localhost"], "holds no password"),
    ):
        status, out, err = call(*arguments)
        assert (status, out, err.count("\n"), "secret" in err) == (2, "", 1, False), (arguments, err)
        assert cause in err
