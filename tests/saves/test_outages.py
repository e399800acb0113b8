"""The store while its database is down, frozen, locked, full or gone, and when an answer is lost."""

import asyncio
import json
import logging
import random
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from truetick_server.saves import jobs, sqlite
from truetick_server.saves import store as store_module
from truetick_server.saves.database import Unavailable
from truetick_server.saves.values import Letter, Row, SavesError

from tests.saves.databases import PASSWORD, query
from tests.saves.stores import DEAD_SECONDS, new_hold, room_with, row, stays_waiting, until, xp


def break_now_and_then(store, chance, seed):
    """Have statements fail, some before they ran and some after, as when a connection is cut."""
    database = store._worker._database
    run = database.run
    dice = random.Random(seed)

    def unreliable(statement, **parameters):
        if dice.random() < chance:
            raise Unavailable("cut before")
        result = run(statement, **parameters)
        if dice.random() < (0.2 if statement == "COMMIT" else chance):
            raise Unavailable("cut after")
        return result

    database.run = unreliable


@pytest.mark.slow
async def test_gifts_are_conserved_when_connections_are_cut_at_any_statement(saves, open_store):
    stores = [await open_store(saves), await open_store(saves)]
    sent = []

    async def play(store, run, seed):
        """Rooms take two accounts in a fixed order, so that none waits for another for ever."""
        dice = random.Random(seed)
        hold = new_hold(run)
        await store.open_room(hold)
        for tick in range(6):
            pair = sorted(dice.sample("abcd", 2))
            had = [(await store.claim(hold, one, one)).get("Progress", {"xp": 0})["xp"] for one in pair]
            assert await store.write(hold, tick, [row(pair[0], had[0] - 1), row(pair[1], had[1] + 1)])
            sent.append((hold.key(tick, 0), *pair))
            released = [Row(one, None, released=True) for one in pair]
            assert await store.write(hold, tick, released, letters=[Letter(hold.key(tick, 0), "")])
        await store.close_room(hold, for_good=True)

    for seed, store in enumerate(stores):
        break_now_and_then(store, 0.003, seed)
    await asyncio.gather(*(play(stores[seed % 2], f"r{seed}", seed) for seed in range(4)))
    assert all(store.report().outages for store in stores)
    for account, saved in query(saves, "SELECT id, saved FROM truetick_accounts"):
        assert json.loads(saved) == xp(sum((to == account) - (giver == account) for _, giver, to in sent))
    assert sorted(query(saves, "SELECT key FROM truetick_outbox")) == sorted((key,) for key, *_ in sent)


async def test_a_commit_whose_answer_was_lost_is_not_refused_or_done_twice(saves, open_store):
    store = await open_store(saves)
    hold = await room_with(store, "r", "ann")
    holds = store._worker.holds
    write = holds.write

    def write_and_lose_the_answer(batches):
        del holds.write
        write(batches)
        query(saves, "DELETE FROM truetick_outbox")  # As if another server had delivered it meanwhile.
        raise Unavailable("cut")

    holds.write = write_and_lose_the_answer
    assert await store.write(hold, 1, [row("ann", 5, released=True)], letters=[Letter("k", "")])
    assert store.report().outages == 1
    assert await store.take_letters() == []
    assert await store.claim(hold, "ann", "Ann") == xp(5)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["stop", "crash", "freeze"])
async def test_an_outage_loses_nothing_and_robs_no_room(postgres, open_store, caplog, monkeypatch, how):
    monkeypatch.setattr("truetick_server.saves.postgres.ANSWER_SECONDS_MAX", 1)
    saves = postgres.new_database()
    slow, quick = await open_store(saves), await open_store(saves)
    hold = await room_with(slow, "old", "ann")
    other = await room_with(quick, "new")
    if how == "freeze":
        postgres.freeze()
    else:
        postgres.stop(crash=how == "crash")
    await until(lambda: not slow.is_up and not quick.is_up)
    write = slow.write(hold, 1, [row("ann", 5)])
    claim = quick.claim(other, "ann", "Ann")
    assert await stays_waiting(write, DEAD_SECONDS * 1.2)
    assert slow.report().lag_seconds > DEAD_SECONDS

    # One server gets back before the other, and finds the other's last beat too old.
    reconnect = slow._worker._reconnect

    def reconnect_late():
        if not quick.is_up:
            raise Unavailable("not yet")
        reconnect()

    slow._worker._reconnect = reconnect_late
    postgres.thaw()
    await asyncio.to_thread(postgres.start)
    assert await write
    await until(lambda: hold.wanted)
    assert await slow.write(hold, 2, [row("ann", 6, released=True)])
    assert await claim == xp(6)
    assert caplog.text.count("cannot save to postgresql://127.0.0.1") == 2
    assert PASSWORD not in caplog.text


async def test_a_full_disk_holds_writes_until_there_is_room(tmp_path, open_store, caplog, monkeypatch):
    is_full = True
    accept = sqlite.Sqlite.accept

    def accept_with_no_room(database):
        accept(database)
        if is_full:
            database.run("PRAGMA max_page_count = 1")  # SQLite then fails as it does on a full disk.

    monkeypatch.setattr(sqlite.Sqlite, "accept", accept_with_no_room)
    store = await open_store(tmp_path / "saves.sqlite")
    hold = await room_with(store, "r", "ann")
    write = store.write(hold, 1, [row("ann", "x" * 100_000)])
    for _ in range(10):
        store.claim(hold, "impatient", "Impatient").cancel()
    assert await stays_waiting(write, 0.1)
    await until(lambda: not store.is_up and len(store._worker.undone()) == 1)
    is_full = False
    assert await write
    assert caplog.text.count("disk is full") == 1


async def test_an_outage_is_not_over_while_a_save_waits_or_the_disk_stays_full(
    tmp_path, open_store, caplog, monkeypatch
):
    caplog.set_level(logging.INFO, "truetick")
    usage = SimpleNamespace(free=10**9)
    monkeypatch.setattr(sqlite.shutil, "disk_usage", lambda path: usage)
    store = await open_store(tmp_path / "saves.sqlite")
    hold = await room_with(store, "r", "ann")
    database = store._worker._database
    run = database.run
    beats = []
    failures = [Unavailable("database or disk is full")]

    def failing_once(statement, **parameters):
        if "INSERT INTO truetick_servers" in statement:
            if failures:
                raise failures.pop()
            beats.append(statement)
        return run(statement, **parameters)

    async def is_down_after_more_beats():
        wanted = len(beats) + 3
        await until(lambda: len(beats) >= wanted)
        return not store.is_up and " again, after" not in caplog.text

    monkeypatch.setattr(jobs, "LINGER_SECONDS", 600)
    write = store.write(hold, 1, [row("ann", 5)])
    database.run = failing_once
    assert await is_down_after_more_beats()

    usage.free = 50_000
    monkeypatch.setattr(jobs, "LINGER_SECONDS", 0)
    assert await write
    assert await is_down_after_more_beats()

    usage.free = 10**9
    await until(lambda: " again, after" in caplog.text)
    assert (store.is_up, store.report().outages) == (True, 1)


async def test_a_server_stops_in_time_and_says_what_it_could_not_save(
    tmp_path, open_store, caplog, monkeypatch
):
    monkeypatch.setattr(store_module, "CLOSE_SECONDS_MAX", 0.05)
    store = await open_store(tmp_path / "saves.sqlite")
    hold = await room_with(store, "r", "ann")
    with closing(sqlite3.connect(tmp_path / "saves.sqlite")) as somebody:
        somebody.execute("BEGIN IMMEDIATE")
        write = store.write(hold, 1, [row("ann", 5)])
        await store.close()
        with pytest.raises(SavesError, match="closed"):
            await write
    assert "without the latest progress of 1 room" in caplog.text


async def test_a_file_that_is_taken_away_is_not_made_again(tmp_path, open_store, caplog):
    path = tmp_path / "data" / "saves.sqlite"
    store = await open_store(path)
    hold = await room_with(store, "r", "ann")
    path.parent.rename(tmp_path / "elsewhere")
    path.parent.mkdir()
    await until(lambda: not store.is_up)
    write = store.write(hold, 1, [row("ann", 5)])
    assert await stays_waiting(write)
    path.parent.rmdir()
    (tmp_path / "elsewhere").rename(path.parent)
    assert await write
    assert "moved, replaced or deleted" in caplog.text


async def test_a_bug_in_the_thread_is_raised_as_itself(tmp_path, open_store):
    store = await open_store(tmp_path / "saves.sqlite")
    store._worker.outbox.count = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        await store.watch()
