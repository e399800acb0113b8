"""What Windows does differently with sockets. Each test must hold on every system, unless it is skipped."""

import asyncio
import errno
import gc
import logging
import socket
import struct
import sys

import pytest

from truetick.protocol.client.events import Dial
from truetick.windows import keep_hang_ups_out_of_the_log
from truetick_client.transport.address import Target
from truetick_client.transport.dialling import _explain, dial, request
from truetick_client.transport.localhost import _has_ipv6
from truetick_server.server import _listen_error
from truetick_server.transport import listener

from tests.server.test_sockets import serve, until

# What Windows raises for a client that resets its connection before it is accepted, and just after.
NAME_DELETED = 64
NOT_CONNECTED = 10057

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="only Windows has these errors")


def port_of(server):
    return int(server.url.rpartition(":")[2])


async def dialled(host, server):
    return await dial(Target.of(f"{host}:{port_of(server)}"), Dial(20))


def windows_error(number):
    error = OSError(errno.EINVAL, "Invalid argument")
    error.winerror = number
    return error


async def test_clients_that_connect_and_reset_leave_the_port_open_and_the_log_quiet(caplog):
    abort_on_close = struct.pack("hh" if sys.platform == "win32" else "ii", 1, 0)
    async with serve() as server:
        for _ in range(40):
            with socket.create_connection(("127.0.0.1", port_of(server))) as rude:
                rude.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, abort_on_close)
            for _ in range(5):  # Enough turns of the loop for the server to wait for the next.
                await asyncio.sleep(0)
        await (await dialled("127.0.0.1", server)).close()
    gc.collect(1)  # asyncio tells of a task's exception when the task is freed.
    assert [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING] == []


async def test_a_reset_that_windows_reports_as_a_plain_error_keeps_nobody_waiting(monkeypatch, caplog):
    failures = [windows_error(NAME_DELETED), windows_error(NOT_CONNECTED)]
    accept = listener._accept

    async def failing(listening):
        if failures:
            raise failures.pop()
        return await accept(listening)

    monkeypatch.setattr(listener, "_accept", failing)
    monkeypatch.setattr(listener, "_RETRY_SECONDS", 3600)
    async with serve() as server:
        await (await dialled("127.0.0.1", server)).close()
    assert (failures, "cannot accept" in caplog.text) == ([], False)


@windows_only
def test_only_asyncios_own_noise_is_kept_out_of_its_log(caplog):
    keep_hang_ups_out_of_the_log()
    log = logging.getLogger("asyncio")
    log.error("in _ProactorBasePipeTransport._call_connection_lost()", exc_info=ConnectionResetError())
    log.error("never retrieved: accept.<locals>.accept_coro()", exc_info=windows_error(NAME_DELETED))
    log.error("a bug in _call_connection_lost", exc_info=KeyError())
    log.error("the author's task", exc_info=ConnectionResetError())
    assert caplog.messages == ["a bug in _call_connection_lost", "the author's task"]


async def test_neither_end_holds_a_small_message_back():
    async with serve() as server:
        connection = await dialled("LOCALHOST", server)
        await until(lambda: server.connections)
        (accepted,) = server.connections
        for transport in (connection.transport, accepted.transport._transport):
            assert transport.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        await connection.close()


async def test_localhost_is_not_tried_by_ipv6_if_ipv4_answers(monkeypatch):
    look_up = socket.getaddrinfo

    def without_names(host, *rest, **options):
        assert host == "127.0.0.1"
        return look_up(host, *rest, **options)

    async with serve() as server:
        monkeypatch.setattr(socket, "getaddrinfo", without_names)
        await (await dialled("localhost", server)).close()
        target = Target.of(f"localhost:{port_of(server)}")
        assert "main" in (await asyncio.to_thread(request, target, "GET", "/stats"))["rooms"]


@pytest.mark.skipif(not _has_ipv6(), reason="this machine has no IPv6")
async def test_localhost_still_reaches_a_server_that_has_only_ipv6():
    async with serve(host="::1") as server:
        await (await dialled("localhost", server)).close()
        target = Target.of(f"localhost:{port_of(server)}")
        assert "main" in (await asyncio.to_thread(request, target, "GET", "/stats"))["rooms"]


def test_a_host_that_is_not_this_machine_is_explained_in_words():
    wrong = _listen_error("elsewhere", 0, OSError(errno.EADDRNOTAVAIL, "Unknown error"))
    unknown = _listen_error("elsewhere", 0, socket.gaierror(socket.EAI_NONAME, "no such name"))
    assert ("not an address of this machine" in str(wrong), "no such name" in str(unknown)) == (True, True)


@windows_only
@pytest.mark.parametrize(
    ("number", "words"),
    [(121, "The semaphore timeout period has expired"), (10065, "An unreachable host")],
)
def test_an_error_of_windows_keeps_its_own_words(number, words):
    assert _explain(OSError(0, words, None, number), Target.of("localhost")) == words
