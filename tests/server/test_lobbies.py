"""Private rooms, codes and quick matches, on a real server with real clients."""

import asyncio
import json
import logging
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import pygame
import pytest
from websockets.exceptions import InvalidStatus

import truetick as tt
from truetick.loading.rules import load_rules_apart
from truetick.names import is_private_room
from truetick.protocol.server.limits import Limits
from truetick.recording.format import ChunkKind
from truetick.recording.reader import Reader
from truetick_client import Disconnected, connect, connect_async, rooms
from truetick_client.transport.address import Target
from truetick_client.transport.admin import change_pace
from truetick_client.transport.dialling import _Connect
from truetick_server.http import lobby
from truetick_server.http.access import Access
from truetick_server.options import Options
from truetick_server.placement import matchmaker
from truetick_server.placement.codes import Codes, could_be_a_code, new_code
from truetick_server.recipe import Recipe
from truetick_server.server import Server

from tests.processes import free_port, serving, wait_until
from tests.server import camping
from tests.server.test_rooms import page
from tests.server.test_sockets import until

ONE = "192.0.2.1"
OTHER = "192.0.2.2"


def rules_in(folder, old="", new=""):
    path = folder / "camping.py"
    path.write_text(Path(camping.__file__).read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    return load_rules_apart(str(path))


def camp(rules=None, settings=None, **options):
    recipe = Recipe(rules or load_rules_apart(camping.__file__), settings=settings or {})
    return Server(recipe, Options(**{"port": 0, "keeps_main": False} | options))


@asynccontextmanager
async def joining(url):
    """Gives a function that connects a client, which stays until the block ends."""
    async with AsyncExitStack() as stack:
        yield lambda **options: stack.enter_async_context(connect_async(url, **options))


async def settings_of(client):
    return (await anext(client.frames())).settings


async def status_for(server, path, address=ONE, **headers):
    headers = {f"Truetick-{name}": value for name, value in headers.items()} | {"X-Forwarded-For": address}
    try:
        async with _Connect(server.url + path, additional_headers=headers, proxy=None):
            return 101
    except InvalidStatus as error:
        return error.response.status_code


def test_a_name_gives_its_code_only_to_whoever_has_the_key():
    ours = Codes(b"one key")
    theirs = Codes(b"another")
    for code in ("K7QF2M", "222222", "YYYYYY", new_code()):
        name = ours.name_for(code)
        assert (could_be_a_code(code), is_private_room(name)) == (True, True)
        assert (ours.code_of(name), theirs.code_of(name)) == (code, None)
        assert code.encode().hex() not in name != theirs.name_for(code)


async def test_a_private_room_is_entered_by_its_code_and_in_no_other_way(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    options = {"record": tmp_path, "access": Access(admin_token="t")}
    async with camp(**options) as server, joining(server.url) as join:
        ann = await join(private=True, settings={"wood": "oak", "logs": 9})
        code = ann.code
        for way, reason in (
            ({"any_room": True, "spectate": True}, "no such room"),
            ({"any_room": True, "spectate": True, "settings": {"wood": "oak"}}, "no such room"),
            ({"room": code, "spectate": True}, "no such room"),
            ({"code": ann.room}, "no room has that code"),
        ):
            with pytest.raises(Disconnected, match=reason):
                await join(**way)
        assert await status_for(server, f"/rooms/{ann.room}") == 400
        assert await status_for(server, f"/rooms/{ann.room}?back&spectate") == 400
        for path in ("/rooms", "/stats", "/metrics"):
            assert ann.room not in (await page(server, path))[1]
        assert ann.room in (await page(server, "/stats", "Authorization: Bearer t"))[1]
        stranger = await join(any_room=True, settings={"wood": "oak"})
        assert (stranger.code, (await join(any_room=True)).room) == (None, stranger.room)

        bob = await join(code=f" {code[:3].lower()} \u2013 {code[3:]}\u200b\n")
        watcher = await join(code=code, spectate=True)
        for client in (ann, bob, watcher):
            frame = await anext(client.frames())
            assert (client.room, client.code, frame.code) == (ann.room, code, code)
            assert frame.settings == {"wood": "oak", "logs": 9, "title": "", "reward": 1}
        with pytest.raises(Disconnected, match="full"):
            await join(code=code)
        target = Target.of(server.url, password="t").in_room(ann.room)
        assert (await asyncio.to_thread(change_pace, target, "pause")).paused
    assert code not in caplog.text.upper()
    for path in tmp_path.glob("*.ttr"):
        with Reader.open(path) as reader:
            assert code not in f"{path.name} {reader.header} {list(reader.items([ChunkKind.SNAPSHOTS]))}"


async def test_a_quick_match_takes_the_fullest_room_that_has_the_settings():
    async with camp(settings={"logs": 8}) as server, joining(server.url) as join:
        wishes = [{"wood": "oak"}, {"wood": "pine"}, {"wood": " Oak", "logs": "8"}, {"wood": "oak"}]
        clients = await asyncio.gather(*(join(any_room=True, settings=wish) for wish in wishes))
        woods = [(await settings_of(client)).wood for client in clients]
        assert woods == ["oak", "pine", "oak", "oak"]
        listed = await asyncio.to_thread(rooms, server.url)
        assert sorted((room["settings"]["wood"], room["players"]) for room in listed) == [
            ("oak", 1),
            ("oak", 2),
            ("pine", 1),
        ]
        assert {(*room["settings"], room["settings"]["logs"]) for room in listed} == {
            ("wood", "logs", "title", 8)
        }
        assert (await join(any_room=True, spectate=True, settings={"wood": "pine"})).room == clients[1].room


async def test_a_misread_code_still_works_and_a_wrong_one_is_refused_in_words_for_a_player(monkeypatch):
    monkeypatch.setattr(matchmaker, "new_code", lambda: "865V2K")
    async with camp() as server, joining(server.url) as join:
        ann = await join(private=True)
        assert (await join(code="bgs-uzk")).room == ann.room
        for typed, advice in (
            ("865V2X", "it is mistyped, or the room has closed"),
            ("865V2O", "a code is 6 letters and digits, and has no 0, O, 1, I or L"),
        ):
            with pytest.raises(Disconnected) as refusal:
                await join(code=typed)
            assert str(refusal.value) == f"no room has that code: {advice}"


async def test_a_bad_setting_or_code_is_refused_with_its_cause_and_opens_nothing():
    async with camp() as server, joining(server.url) as join:
        for settings, reason in (
            ({"reward": 9}, "'reward' is not a setting that players may set. Choose from: wood, logs, title"),
            ({"secret": 9}, "'secret' is not a setting that players may set. Choose from"),
            ({"wod": "oak"}, "Did you mean 'wood'"),
            ({"wood": "elm"}, "one of 'pine', 'oak', not 'elm'"),
            ({"wood": 1}, "takes text"),
            ({"logs": 0}, "at least 1"),
            ({"logs": 10**30}, "a whole number"),
            ({"logs": True}, "a whole number"),
            ({"logs": float("nan")}, "a whole number"),
            ({"title": "a\x1b[2J"}, "control characters"),
            ({"title": "\ud800"}, "takes text"),
            ({"title": "a" * 101}, "at most 100"),
        ):
            for way in ("private", "any_room"):
                with pytest.raises(Disconnected, match=reason):
                    await join(settings=settings, **{way: True})
        for code in ("K7QF2M", "", "K7QF2", "0O1IL5", "\u00e9\r\n\ud800", "K" * 10**5):
            with pytest.raises(Disconnected, match="no room has that code"):
                await join(code=code)
        for text in ("", "[]", '{"wood": ["oak"]}', "[" * 2000, '{"logs": 5}' + " " * 2048 + "."):
            assert await status_for(server, "/lobby/private", Settings=text) == 400
        assert await status_for(server, "/lobby/private?spectate") == 400
        assert await status_for(server, "/lobby/private?back") == 410
        assert await status_for(server, "/any", Settings='{"wood": "oak"}') == 400
        assert await status_for(server, "/", Code="K7QF2M") == 400
        assert await status_for(server, "/lobby/code") == 404
        assert not server.rooms


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"private": True, "code": "K7QF2M"}, "just one"),
        ({"private": True, "room": "den"}, "just one"),
        ({"private": True, "any_room": True}, "just one"),
        ({"code": "K7QF2M", "url": "localhost/rooms/den"}, "just one"),
        ({"private": True, "spectate": True}, "opens no room"),
        ({"settings": {"wood": "oak"}}, "settings go with --private or --any-room"),
        ({"settings": {"wood": "oak"}, "room": "den"}, "settings go with"),
        ({"settings": {"wood": "oak"}, "code": "K7QF2M"}, "settings go with"),
        ({"private": True, "settings": ["wood"]}, "are a dict"),
        ({"private": True, "settings": {"wood": None}}, "bool, int, float or str"),
        ({"private": True, "settings": {"logs": 10**5000}}, "2048 bytes"),
        ({"code": 123456}, "is text"),
        ({"room": "private." + "0" * 24}, "a room's name is"),
    ],
)
def test_arguments_that_conflict_are_refused_before_dialling(options, reason):
    with pytest.raises(tt.TruetickError, match=reason):
        Target.of(**{"url": "localhost"} | options)


async def test_an_address_may_try_only_so_many_wrong_codes():
    options = {"access": Access(behind_proxy=True), "limits": Limits(wrong_codes_per_minute_max=3)}
    async with camp(**options) as server, joining(server.url) as join:
        code = (await join(private=True)).code
        wrong = "222222" if code != "222222" else "333333"
        for _ in range(4):  # A right code costs nothing.
            assert await status_for(server, "/lobby/code?spectate", Code=code) == 101
        assert await status_for(server, "/lobby/code?back", Code=wrong) == 410
        guesses = [status_for(server, "/lobby/code", Code=wrong) for _ in range(4)]
        assert sorted(await asyncio.gather(*guesses)) == [404, 404, 429, 429]
        assert await status_for(server, "/lobby/code", Code=code) == 429
        assert await status_for(server, "/lobby/code", OTHER, Code=code) == 101


async def test_private_rooms_count_against_an_addresss_share():
    async with camp(access=Access(behind_proxy=True), limits=Limits(rooms_per_address_max=1)) as server:
        statuses = [await status_for(server, "/lobby/private", address) for address in (ONE, ONE, OTHER)]
        assert (statuses, len(server.rooms)) == ([101, 429, 101], 2)


async def test_a_program_that_is_started_again_gets_its_private_room_back_but_no_public_one():
    async def come_and_die(**way):
        async with connect_async(server.url, name="ann", reconnect=0, **way) as ann:
            for connection in list(server.connections):
                connection.abort()
            await until(lambda: not server.connections)
            return ann.code, ann.room, ann.player

    async with camp() as server:
        public = await come_and_die(any_room=True)
        private = await come_and_die(private=True, settings={"wood": "oak"})
        assert (public[0], private[0] is None) == (None, False)
        assert await come_and_die(private=True, settings={"wood": "oak"}) == private
        assert await come_and_die(private=True, settings={"wood": "pine"}) not in (public, private)
        codes = set()
        for _ in range(2):  # One who leaves on purpose has no seat to come back to.
            async with connect_async(server.url, name="bob", private=True) as bob:
                codes.add(bob.code)
        assert len(codes) == 2


@pytest.mark.parametrize(
    ("edit", "settings"),
    [
        (("logs = tt.Int()", "logs = tt.Array(('logs',) * 3)"), {"logs": 1000}),
        (("logs=self.logs", "logs=1 // (self.logs - 9)"), {"logs": 9}),
    ],
    ids=["too large", "start raises"],
)
async def test_settings_from_which_no_world_can_be_made_are_refused(edit, settings, tmp_path):
    async with camp(rules_in(tmp_path, *edit)) as server, joining(server.url) as join:
        with pytest.raises(Disconnected, match=r"HTTP [45]00"):
            await join(private=True, settings=settings)
        assert (dict(server.rooms), server.stopped.done()) == ({}, False)


async def test_a_code_that_is_in_use_is_not_given_out_again(monkeypatch):
    monkeypatch.setattr(matchmaker, "new_code", iter(["222222", "222222", "333333"]).__next__)
    async with camp() as server, joining(server.url) as join:
        assert [(await join(private=True)).code for _ in range(2)] == ["222222", "333333"]


async def test_a_server_without_these_paths_is_named_as_too_old(monkeypatch):
    monkeypatch.setattr(lobby, "PATHS", ())
    async with camp() as server, joining(server.url) as join:
        for way in ({"private": True}, {"code": "K7QF2M"}, {"any_room": True, "settings": {"logs": 1}}):
            with pytest.raises(Disconnected, match="too old for private rooms"):
                await join(**way)


async def test_without_main_no_room_runs_until_one_is_wanted_and_the_server_outlives_it():
    async with camp(limits=Limits(room_empty_seconds_max=0.02)) as server:
        assert (await page(server, "/readyz"), dict(server.rooms)) == ((200, "ok\n"), {})
        async with joining(server.url) as join:
            code = (await join(private=True)).code
            assert (await join()).room == "main"
        await until(lambda: not server.rooms)
        assert not server.stopped.done()
        with pytest.raises(Disconnected, match="no room has that code"):
            await connect_async(server.url, code=code).__aenter__()


@pytest.mark.slow
async def test_a_room_keeps_its_code_and_settings_through_reloading_parking_and_resuming(tmp_path):
    options = {"port": free_port(), "record": tmp_path / "rec", "resume": True}
    async with joining(f"localhost:{options['port']}") as join:
        async with camp(rules_in(tmp_path), **options) as server:
            ann = await join(private=True, settings={"wood": "pine"})
            cy = await join(any_room=True, settings={"logs": 5})
            code = ann.code
            names = [ann.room, cy.room]

        def woods_and_logs():
            settings = [server.rooms[name].simulation.setup.settings for name in names]
            return [(one["wood"], one["logs"]) for one in settings]

        async with camp(rules_in(tmp_path, "pass  # step", "typo"), **options) as server:
            await until(lambda: not server.rooms)
            assert list(json.loads((await page(server, "/stats"))[1])["parked"]) == [cy.room]
            with pytest.raises(Disconnected, match="parked"):
                await join(code=code)
        async with camp(rules_in(tmp_path), {"wood": "oak", "logs": 6}, **options) as server:
            assert woods_and_logs() == [("pine", 6), ("oak", 5)]
            await until(
                lambda: all(room.machine.status().connected_players for room in server.rooms.values())
            )
            assert (ann.room, ann.player, ann.code, cy.room) == (names[0], 1, code, names[1])
        async with camp(rules_in(tmp_path), **options, reload=True) as server:
            server.rooms.reload(rules_in(tmp_path, 'Setting("pine"', 'Setting("oak"'))
            assert woods_and_logs() == [("pine", 6), ("oak", 5)]
            assert (await join(code=code)).room == names[0]
            await until(lambda: server.rooms[names[0]].machine.status().connected_players == 2)
            old = ann._game
            server.rooms.reload(rules_in(tmp_path))
            await until(lambda: ann._game is not old)
            assert ann.code == code


@pytest.mark.slow
def test_the_commands_open_join_and_list_and_the_window_shows_the_code(call, monkeypatch):
    game = f"--game={camping.__file__}"
    window = [game, "--headless", "--seconds=0.4", "--fps=30"]
    monkeypatch.setenv("TRUETICK_SET", "reward=2")  # It is meant for a server.
    with serving(camping.__file__, "--no-main", "--no-record", stderr=subprocess.DEVNULL) as server:
        status, out, _ = call("play", server.url, *window, "--private", "--set=logs=7", "--screenshot=a.png")
        code = out.split()[-1]
        with connect(server.url, code=code) as friend:
            assert (status, wait_until(friend.update).settings.logs) == (0, 7)
        assert call("bots", server.url, game, f"--code={code.lower()}", "--seconds=0.2")[0] == 0
        assert call("rooms", server.url)[:2] == (0, "")
        assert call("play", server.url, *window, "--any-room", "--set=wood=oak", "--screenshot=b.png")[0] == 0
        assert call("rooms", server.url)[1].endswith("watching, wood=oak, logs=5, title=\n")
        status, _, err = call("play", server.url, *window, "--private", "--set=reward=5")
        assert (status, "players may set" in err) == (2, True)
    assert [has_white_at_its_edge(name) for name in ("a.png", "b.png")] == [True, False]
    assert "does not go with --no-main" in call("serve", "pong", "--no-main", "--ticks=1")[2]


def has_white_at_its_edge(name):
    pixels = pygame.surfarray.array3d(pygame.image.load(name))
    middle = pixels.shape[1] // 2
    return bool((pixels[-150:, middle : middle + 30] == 255).all(axis=2).any())
