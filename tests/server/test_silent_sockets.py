"""Sockets that say nothing, or read nothing, and the system's limit on how many there can be."""

import asyncio
import json
import socket
import ssl
import subprocess
import sys
from contextlib import AsyncExitStack, ExitStack
from types import SimpleNamespace

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from truetick.protocol.server.limits import Limits
from truetick_server.connection import TURNED_AWAY_MAX
from truetick_server.http.access import tls_context
from truetick_server.transport.read_check import SLOWEST_BYTES_PER_SECOND, ReadCheck

from tests.processes import serving, wait_until
from tests.server.test_deploying import certificate  # noqa: F401
from tests.server.test_sockets import UPGRADE, raw, serve, until

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on open files")


@pytest.fixture
def tls(certificate):  # noqa: F811
    return SimpleNamespace(
        server=tls_context(certificate, certificate.with_name("key.pem")),
        client=ssl.create_default_context(cafile=certificate),
    )


async def test_silent_sockets_on_a_tls_port_count_against_their_address(tls, monkeypatch):
    monkeypatch.setattr("truetick_server.connection.networks_of", lambda address: ("another machine",))
    limits = Limits(connections_per_address_max=2, handshake_seconds_max=60)
    async with AsyncExitStack() as stack, serve(tls=tls.server, limits=limits) as server:
        for _ in range(2):
            await stack.enter_async_context(raw(server))
        await until(lambda: len(server.connections) == 2)
        with pytest.raises(InvalidStatus, match="429"):
            await connect(server.url, ssl=tls.client, proxy=None)
        for _ in range(TURNED_AWAY_MAX + 1):
            reader, _ = await stack.enter_async_context(raw(server))
        assert await asyncio.wait_for(reader.read(), 20) == b""
    assert not server.connections


@pytest.mark.parametrize("said", [b"", b"\x16\x03", UPGRADE], ids=["nothing", "half a hello", "not TLS"])
async def test_a_tls_handshake_that_fails_or_never_ends_frees_its_place(tls, said):
    limits = Limits(handshake_seconds_max=0.05)
    async with serve(tls=tls.server, limits=limits) as server, raw(server) as (reader, writer):
        writer.write(said)
        await asyncio.wait_for(asyncio.gather(reader.read(), return_exceptions=True), 20)
        await until(lambda: not server.connections)


@pytest.mark.slow
async def test_a_spectator_that_never_reads_is_dropped_and_one_that_only_reads_is_not():
    limits = Limits(handshake_seconds_max=0.3, idle_seconds_max=0.6)
    async with (
        serve(limits=limits) as server,
        connect(server.url + "/?spectate", proxy=None, max_queue=None) as reading,
    ):
        (kept,) = server.connections
        async with raw(server) as (reader, writer):
            writer.write(UPGRADE.replace(b"GET /", b"GET /?spectate"))
            await until(lambda: len(server.connections) == 2)
            await until(lambda: len(server.connections) < 2)
            assert server.connections == {kept}
            assert reading.close_code is None
            assert b"read nothing for 0.6 seconds" in await reader.read(2**20)


@pytest.mark.parametrize(("backlog_seconds", "looks"), [(0, 4), (100, 24)])
async def test_a_slow_reader_has_time_for_all_that_is_ahead_of_the_ping(backlog_seconds, looks):
    transport = SimpleNamespace(sent_bytes=10**9, awaits_pong=False)
    transport.ping = lambda: setattr(transport, "awaits_pong", True)
    idle = []
    check = ReadCheck(transport, 20, lambda: True, lambda: idle.append(True))

    def look():
        check.cancel()
        check._look()

    transport.awaits_pong = False  # What it has read so far earns it no more time.
    transport.sent_bytes += backlog_seconds * SLOWEST_BYTES_PER_SECOND
    for _ in range(looks):
        look()
    assert not idle
    look()
    assert idle


def with_open_files(soft, hard):
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.slow
@posix_only
def test_recording_goes_on_among_more_silent_sockets_than_the_process_may_have_files(tls, tmp_path):
    flags = [
        "--tls-cert=cert.pem",
        "--tls-key=key.pem",
        "--limit=part_seconds=1",
        "--limit=handshake_seconds=60",
    ]
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "preexec_fn": with_open_files(128, 128)}
    with serving("pong", *flags, **options) as server, ExitStack() as sockets:
        port = int(server.url.rpartition(":")[2])
        for _ in range(160):
            sockets.enter_context(socket.create_connection(("127.0.0.1", port)))
        wait_until(lambda: len(list(tmp_path.rglob("*.ttr"))) >= 2)
        log = server.communicate(timeout=20)[1]
    assert "allows 128 open files, so this server takes only 24 connections and 8 rooms" in log
    assert "Too many open files" not in log


@pytest.mark.slow
@posix_only
def test_bots_raise_the_limit_on_open_files_or_name_it(tmp_path):
    with serving("swarm", cwd=tmp_path) as server:
        command = [
            sys.executable,
            "-m",
            "truetick",
            "bots",
            server.url,
            "--count=30",
            "--seconds=0.5",
            "--json",
        ]
        raised, named = [
            subprocess.run(
                command, capture_output=True, text=True, timeout=60, preexec_fn=with_open_files(24, hard)
            )
            for hard in (50, 24)
        ]
    assert (raised.returncode, json.loads(raised.stdout.splitlines()[-1])["joined"]) == (0, 30)
    assert "need 50 open files, and the system allows this process 24" in named.stderr
