"""Accounts on a real server: keys, the login function's accounts, and finding a held seat."""

import asyncio
import json
import logging
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from websockets.asyncio.client import connect as dial
from websockets.exceptions import InvalidStatus

import truetick as tt
from truetick.packing import pack, unpack
from truetick.protocol.keys import make_key
from truetick.protocol.messages import HELLO, WELCOME
from truetick.protocol.server.accounts import profile_account
from truetick.protocol.server.limits import Limits
from truetick.recording.reader import Reader
from truetick_client import Disconnected, connect, connect_async
from truetick_server import Account
from truetick_server.denied import Denied
from truetick_server.http import keys
from truetick_server.http.access import Access, Login
from truetick_server.http.address_limits import AddressLimits

from tests.cluster.fleet import Fleet
from tests.games import game_with
from tests.processes import get, serving, started, wait_until
from tests.server.test_sockets import serve, until

TWO_SEATS = game_with(max_players=2)


class Progress(tt.Entity, saved=True):
    xp = tt.Int()


class Result(tt.Event, visible="server"):
    winner = tt.Int()


def account_of(server, client):
    return server.rooms[client.room].machine._roster.seats[client.player].account


async def refusal_of(url, key):
    with pytest.raises(InvalidStatus) as raised:
        await dial(url, additional_headers={"Truetick-Key": key}, proxy=None)
    return raised.value.response


async def test_one_name_twice_is_two_players_and_nothing_gives_the_account_away(
    tmp_path, caplog, truetick_home
):
    caplog.set_level(logging.INFO)
    async with serve(record=tmp_path) as server:
        async with (
            connect_async(server.url, name="ann", spectate=True),
            connect_async(server.url, name="ann") as first,
            connect_async(server.url, name="ann") as second,
        ):
            account = account_of(server, first)
            key = first._link._identity.headers["Truetick-Key"]
            assert (first.player, second.player) == (1, 2)
            assert (account.guest, account_of(server, second).guest) == (False, True)
        shown = server.metrics_text() + str(server.stats(1))
    async with serve(record=tmp_path) as server, connect_async(server.url, name="x", profile="ann") as later:
        assert account_of(server, later) == Account(account.id, "x")
    async with serve() as another, connect_async(another.url, name="ann") as elsewhere:
        assert account_of(another, elsewhere).id != account.id
    assert "refusals_total{" not in shown
    for path in tmp_path.glob("*.ttr"):
        with Reader.open(path) as reader:
            shown += f"{reader.header} {list(reader.items())}"
    assert "Owner(player=1" in shown
    for secret in (account.id.removeprefix("key:"), key):
        assert secret not in shown + caplog.text
        assert repr(bytes.fromhex(secret))[2:-1] not in shown


async def test_a_wrong_key_is_refused_before_any_login_and_opens_nothing():
    logins = []

    async def check(login):
        logins.append(login)
        return True

    async with serve(access=Access(check=check)) as server:
        url = server.url + "/rooms/den"
        asked = await refusal_of(url, "?")
        assert asked.status_code == 428
        good = make_key(b"secret", asked.headers["Truetick-Server"], "")
        for key in (make_key(b"secret", "0" * 32, ""), "f" * len(good), good[:-1], good + "0", ""):
            refused = await refusal_of(url, key)
            assert refused.status_code == 401
            assert b"is for another server" in refused.body
        assert (list(server.rooms), logins) == (["main"], [])
        async with connect_async(server.url) as client:
            assert (account_of(server, client).guest, len(logins)) == (False, 1)


async def test_an_account_from_the_login_function_decides_and_finds_its_seat_before_any_matchmaking():
    async def check(login):
        return Account(int(login.credential), f"user {login.credential}")

    async with (
        serve(TWO_SEATS, access=Access(check=check)) as server,
        connect_async(server.url, password="1"),
        connect_async(server.url, password="2", room="den"),
        connect_async(server.url, password="3", room="den") as first,
        connect_async(server.url, password="3", name="other", any_room=True) as again,
    ):
        assert (again.room, again.player) == ("den", 2)
        assert account_of(server, again) == Account("3", "user 3")
        await until(lambda: "connected again" in str(first._error))


@pytest.mark.parametrize(
    "account", [Account("", "a"), Account(None, "a"), Account("s3cret\0", "a"), Account("s3cret", 5)]
)
async def test_a_bad_account_is_the_login_functions_fault_and_its_id_is_not_logged(account, caplog):
    async def check(login):
        return account

    with pytest.raises(Denied, match="the login service is at fault"):
        await Access(check=check).log_in(Login("", None, False, ""), 1)
    assert "gave a bad Account" in caplog.text
    assert "s3cret" not in caplog.text


async def test_a_login_function_that_returns_another_type_is_told_what_to_return(caplog):
    async def check(login):
        return (7, "ann")

    with pytest.raises(Denied, match="the login service is at fault"):
        await Access(check=check).log_in(Login("", None, False, ""), 1)
    assert caplog.messages == ["the --auth function must return True, None, a name or an Account, not tuple"]


async def test_a_client_that_redials_a_server_with_a_new_id_makes_a_new_key():
    async with serve() as server, connect_async(server.url, name="ann") as client:
        client._link._identity._server_id = "0" * 32
        for connection in list(server.connections):
            connection.abort()
        await until(lambda: client._link.machine.returns)
        assert client.player == 1


async def test_an_address_makes_only_so_many_accounts_an_hour_and_stored_ones_are_free(monkeypatch):
    now_ns = 0

    async def is_stored(account_id):
        if account_id == "key:slow":
            await asyncio.Future()
        return account_id == "key:old"

    monkeypatch.setattr(keys, "LOOK_UP_SECONDS_MAX", 0.01)
    gate = keys.Keys(b"id", Limits(new_accounts_per_hour_max=2), lambda: now_ns, is_stored)

    async def join(name, *networks):
        try:
            if gate.is_limited(profile_account(name), networks):
                await gate.count_if_new(profile_account(name), networks)
        except Denied as denied:
            return str(denied)
        return "in"

    assert [await join(name, "a") for name in ("old", "one", "slow", "old")] == ["in"] * 4
    assert "too many new accounts" in await join("three", "a")
    assert "cannot reach its saves" in await join("slow", "a")
    assert [await join("three", "b"), await join("three")] == ["in", "in"]
    now_ns = 1800 * 10**9
    assert [await join(name, "a") == "in" for name in ("three", "four")] == [True, False]


@pytest.mark.parametrize(
    ("game", "statuses"),
    [(game_with(entities=(Progress,)), [101, 429, 101]), (game_with(events=(Result,)), [101, 101, 101])],
    ids=["saved kinds", "only an outbox"],
)
async def test_only_accounts_that_go_into_the_saves_are_limited(tmp_path, game, statuses):
    options = {"access": Access(behind_proxy=True), "limits": Limits(new_accounts_per_hour_max=1)}
    async with serve(game, saves=str(tmp_path / "saves.sqlite"), **options) as server:

        async def visit(secret):
            key = make_key(secret, server.store.server_id.hex(), "")
            headers = {"Truetick-Key": key, "X-Forwarded-For": "192.0.2.1"}
            try:
                async with dial(server.url, additional_headers=headers, proxy=None, max_queue=None) as socket:
                    await socket.send(pack([HELLO, 1, {}]))
                    assert unpack(await socket.recv())[0] == WELCOME
            except InvalidStatus as error:
                return error.response.status_code
            await until(lambda: not server.rooms["main"].machine.status().players)
            return 101

        assert [await visit(secret) for secret in (b"ann", b"bob", b"ann")] == statuses


@pytest.mark.slow
async def test_an_account_outlasts_the_gaining_of_saves_and_then_the_loss_of_the_folder(tmp_path):
    saving = game_with(entities=(Progress,))
    accounts = set()
    for game, record in ((TWO_SEATS, tmp_path / "old"), (saving, tmp_path / "old"), (saving, None)):
        async with (
            serve(game, record=record, saves=str(tmp_path / "saves.sqlite")) as server,
            connect_async(server.url, name="ann") as client,
        ):
            accounts.add(account_of(server, client))
    assert [account.guest for account in accounts] == [False]


def test_asking_for_the_id_uses_up_no_connection_but_cannot_go_on_for_ever():
    limits = AddressLimits(Limits(connections_per_address_max=3))

    def dial_once(address, *, asks):
        limits.enter((address,), 0)
        if asks:
            limits.excuse((address,), 0)
        limits.leave((address,))

    for asks in (True, False) * 3:
        dial_once("players", asks=asks)
        dial_once("pest", asks=True)
    for address in ("players", "pest"):
        with pytest.raises(Denied, match="too often"):
            dial_once(address, asks=True)


@contextmanager
def doomed(url, **options):
    """A program that joins, and is killed at the end of the block. It gives its room and player."""
    program = (
        f"import truetick_client; client = truetick_client.connect({url!r}, **{options!r});"
        "print(client.room, client.player, flush=True); input()"
    )
    with started([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        room, player = process.stdout.readline().split()
        yield room, int(player)


@pytest.mark.slow
def test_a_killed_program_has_its_seat_again_after_a_resume_and_in_a_branch(tmp_path):
    with serving("pong", "--resume", cwd=tmp_path) as server:
        with doomed(server.url, name="ann", room="den"), doomed(server.url, name="bob", room="den") as seat:
            pass
        with doomed(server.url, name="bob", any_room=True) as again:
            assert again == seat == ("den", 2)
        server.communicate(timeout=20)
    (recording,) = tmp_path.glob("recordings/pong-room-*")
    with serving("pong", "--resume", cwd=tmp_path) as server:
        with connect(server.url, name="bob", any_room=True) as client:
            assert (client.room, client.player) == seat
        server.communicate(timeout=20)
    with (
        serving(f"--from={recording}", cwd=tmp_path) as server,
        connect(server.url, name="ann", profile="bob") as client,
    ):
        assert client.player == 2


@pytest.mark.slow
def test_a_held_seat_is_found_from_another_node_of_a_cluster(needs, tmp_path, monkeypatch):
    needs("redis-server")
    with ExitStack() as stack:
        fleet = Fleet(stack, tmp_path, "pong", proxy=False, size=2)
        urls = [node.url for node in fleet.nodes.values()]

        def joined(url, **options):
            try:
                return stack.enter_context(connect(url, **options))
            except Disconnected:  # The cluster has yet to settle.
                return None

        wait_until(lambda: joined(urls[0], name="ann", room="den"))
        with doomed(urls[0], name="bob", room="den") as seat:
            joined(urls[0], name="cy", room="inviting")
        wait_until(lambda: all(listed_players(url, "den") == 2 for url in urls))
        for url in urls:
            with doomed(url, name="bob", any_room=True) as again:
                assert again == seat == ("den", 2)
        assert joined(urls[1], name="di", any_room=True).room == "inviting"


def listed_players(url, name):
    return sum(room["players"] for room in json.loads(get(url, "/rooms"))["rooms"] if room["name"] == name)
