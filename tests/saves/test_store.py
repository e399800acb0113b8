"""Accounts, rooms and the outbox. Every test runs on SQLite, and with `-m slow` on PostgreSQL."""

import asyncio
import json

import pytest

from truetick_server.saves import jobs
from truetick_server.saves.values import Letter, Loss, Opened, Row, SavesError, Stamp

from tests.saves.databases import query
from tests.saves.stores import new_hold, room_with, row, stays_waiting, stop_beating, until, xp


def stored(saves):
    return {id: json.loads(saved) for id, saved in query(saves, "SELECT id, saved FROM truetick_accounts")}


def keys(letters):
    return [letter.key for letter in letters]


async def test_a_later_server_finds_the_stamp_the_note_and_the_accounts(saves, open_store):
    first = await open_store(saves, first_server_id=b"first")
    hold = new_hold("r")
    assert await first.open_room(hold) == Opened(None, None, [])
    assert await first.claim(hold, "ann", "Ann") == {}
    await first.claim(hold, "bob", "Bob")
    # Closing finishes what was asked, though nobody waited for it.
    first.write(hold, 7, [row("ann", 5), row("bob", 6, released=True)], note={"seats": [1]})
    first.write(hold, 7, [])
    await first.close()
    with pytest.raises(SavesError, match="closed"):
        await first.claim(hold, "cy", "Cy")

    second = await open_store(saves, first_server_id=b"second")
    assert second.server_id == b"first"
    again = new_hold("r", 2)
    opened = Opened(Stamp(1, hold.nonce, 7), {"seats": [1]}, [Row("ann", xp(5), name="Ann")])
    assert await second.open_room(again) == opened
    assert await second.open_room(again) == opened
    assert await second.claim(again, "bob", "Robert") == xp(6)
    assert query(saves, "SELECT name FROM truetick_accounts WHERE id = 'bob'") == [("Robert",)]


async def test_text_stays_text_and_numbers_keep_their_bits(saves, open_store):
    text = "'); DROP TABLE truetick_accounts; -- %s :id ? \\ \" é 🎲"
    saved = {"Progress": {text: text, "floats": [-0.0, 1e22, 5e-324, 0.1], "large": 2**63 - 1}}
    store = await open_store(saves)
    hold = await room_with(store, "r", text, "007")
    assert await store.write(hold, 1, [Row(text, saved), row("007", 1)], letters=[Letter(text, text)])
    assert repr(await store.claim(hold, text, text)) == repr(saved)
    assert (await store.has_account("007"), await store.has_account("7")) == (True, False)
    assert await store.take_letters() == [Letter(text, text, "r")]


async def test_two_games_share_a_database_but_no_rows(saves, open_store, caplog):
    first = await open_store(saves, "first")
    hold = await room_with(first, "r1", "ann")
    await first.write(hold, 1, [row("ann", 5)], letters=[Letter("k", "")])
    await first.close()
    second = await open_store(saves, "second")
    assert "progress for the game first, and none yet for second" in caplog.text
    assert await second.claim(await room_with(second, "r2"), "ann", "Ann") == {}
    assert second.report().letters_waiting == 0


@pytest.mark.parametrize("servers", [1, 2])
async def test_a_claim_waits_for_the_old_rooms_last_save(saves, open_store, servers):
    stores = await asyncio.gather(*(open_store(saves) for _ in range(servers)))
    assert stores[0].server_id == stores[-1].server_id
    old = await room_with(stores[0], "old", "ann", "bob")
    claim = stores[-1].claim(await room_with(stores[-1], "new"), "ann", "Ann")
    await until(lambda: old.wanted)
    assert old.wanted == {"ann"}
    assert not claim.done()
    assert await stores[0].write(old, 1, [row("ann", 5, released=True)])
    assert await claim == xp(5)
    assert await stores[0].write(old, 2, [row("bob", 1), Row("ann", None, released=True)])
    assert query(saves, "SELECT run, wanted FROM truetick_accounts WHERE id = 'ann'") == [("new", 0)]


async def test_a_claim_that_was_cancelled_or_whose_room_closed_takes_nothing(saves, open_store):
    store = await open_store(saves)
    old = await room_with(store, "old", "ann", "bob")
    new = await room_with(store, "new")
    cancelled = store.claim(new, "ann", "Ann")
    orphaned = store.claim(new, "bob", "Bob")
    await until(lambda: len(old.wanted) == 2)
    cancelled.cancel()
    await store.write(old, 1, [row("ann", 5, released=True)])
    await store.close_room(new, for_good=False)
    assert await orphaned is None
    assert query(saves, "SELECT run FROM truetick_accounts ORDER BY id") == [(None,), ("old",)]


async def test_a_batch_with_one_foreign_row_writes_nothing_and_harms_no_other_room(
    saves, open_store, monkeypatch
):
    store = await open_store(saves)
    holds = [await room_with(store, name, name) for name in "abc"]
    monkeypatch.setattr(jobs, "LINGER_SECONDS", 10)  # So that all three share a transaction.
    answers = await asyncio.gather(
        store.write(holds[0], 1, [row("a", 1)]),
        store.write(holds[2], 1, [row("c", 3)]),
        store.write(holds[1], 1, [row("b", 2), row("a", 9)], letters=[Letter("k", "")]),
    )
    assert answers == [True, True, False]
    assert (holds[1].lost, holds[1].told) == (Loss.ROBBED, [True])
    assert not await store.write(holds[1], 2, [row("b", 2, released=True)])
    assert stored(saves) == {"a": xp(1), "b": {}, "c": xp(3)}
    assert await store.take_letters() == []


async def test_opening_a_run_fences_out_its_old_hold(saves, open_store):
    first = await open_store(saves)
    second = await open_store(saves)
    old = await room_with(first, "r", "ann")
    new = await room_with(second, "r", epoch=2)
    await until(lambda: old.told)
    assert old.lost is Loss.FENCED
    assert await first.open_room(old) is None
    assert await first.claim(old, "bob", "Bob") is None
    assert not await first.write(old, 1, [row("ann", 9)])
    await first.close_room(old, for_good=True)
    assert await second.write(new, 1, [row("ann", 1)])
    assert stored(saves) == {"ann": xp(1)}


async def test_a_lower_epoch_waits_for_the_higher_to_stop(saves, open_store):
    store = await open_store(saves)
    higher = await room_with(store, "r", "ann", epoch=5)
    lower = new_hold("r", 4)
    opening = store.open_room(lower)
    behind = store.write(lower, 1, [row("ann", 2)])
    assert await stays_waiting(behind)
    assert await store.write(higher, 9, [row("ann", 1)])
    await store.close_room(higher, for_good=False)
    assert (await opening).stamp == Stamp(5, higher.nonce, 9)
    assert await behind
    assert stored(saves) == {"ann": xp(2)}


async def test_closing_lets_accounts_go(saves, open_store):
    store = await open_store(saves)
    stopped = await room_with(store, "stopped", "ann", "bob")
    over = await room_with(store, "over", "cy")
    await store.write(over, 3, [row("cy", 1)], note="note")
    await store.close_room(stopped, for_good=False)
    await store.close_room(over, for_good=True)
    assert await store.open_room(new_hold("over", 2)) == Opened(None, None, [])
    await room_with(store, "other", "ann", "cy")
    opened = await store.open_room(new_hold("stopped", 2))
    assert [one.account_id for one in opened.rows] == ["bob"]


async def test_a_dead_server_loses_its_accounts_and_letters_and_can_write_no_more(saves, open_store):
    frozen = await open_store(saves)
    other = await open_store(saves)
    other.watch_letters(lambda: None)
    old = await room_with(frozen, "old", "ann", "bob")
    await frozen.write(old, 1, [row("ann", 5), row("bob", 5)], letters=[Letter("k", "")])
    claim = other.claim(await room_with(other, "new"), "ann", "Ann")
    assert await stays_waiting(claim)
    assert await other.take_letters() == []
    stop_beating(frozen)
    assert await claim == xp(5)
    assert not await frozen.write(old, 2, [row("bob", 10)])  # As if Ann had given Bob all that she had.
    assert old.lost is Loss.ROBBED
    await until(lambda: query(saves, "SELECT server FROM truetick_outbox") == [(other._worker._presence.id,)])
    assert keys(await other.take_letters()) == ["k"]


async def test_a_database_that_has_lost_a_batch_takes_no_later_one(saves, open_store):
    store = await open_store(saves)
    hold = await room_with(store, "r", "ann")
    await store.write(hold, 1, [row("ann", 1)])
    query(saves, "UPDATE truetick_rooms SET batch = 0")
    assert not await store.write(hold, 2, [row("ann", 2)])
    assert hold.lost is Loss.ROBBED


@pytest.mark.parametrize("damage", ["{oops", "[1]"])
async def test_a_damaged_value_fails_that_claim_and_is_left_as_it_is(saves, open_store, damage):
    store = await open_store(saves)
    query(
        saves, f"INSERT INTO truetick_accounts (game, id, name, saved) VALUES ('game', 'x', 'X', '{damage}')"
    )
    hold = await room_with(store, "r")
    with pytest.raises(SavesError, match="JSON"):
        await store.claim(hold, "x", "New")
    assert query(saves, "SELECT name, saved, run FROM truetick_accounts") == [("X", damage, None)]
    assert await store.claim(hold, "ann", "Ann") == {}


async def test_a_room_that_nobody_has_hosted_for_long_is_forgotten(saves, open_store):
    store = await open_store(saves)
    await room_with(store, "hosted", "ann")
    await store.close_room(await room_with(store, "old", "bob"), for_good=False)
    query(saves, "UPDATE truetick_rooms SET used_at = 0")
    await store.close_room(await room_with(store, "recent", "cy"), for_good=False)
    await (await open_store(saves)).take_letters()
    assert query(saves, "SELECT run FROM truetick_accounts ORDER BY id") == [
        ("hosted",),
        (None,),
        ("recent",),
    ]


async def test_letters_come_in_order_until_they_are_finished_or_set_aside(saves, open_store):
    store = await open_store(saves)
    called = []
    store.watch_letters(lambda: called.append(True))
    for run in "ab":
        letters = [Letter(f"{run}{number}", "body") for number in (3, 1, 2)]
        await store.write(await room_with(store, run), 1, [], letters=letters)
    assert called
    assert keys(await store.take_letters(count_max=2)) == ["a3", "a1", "b3", "b1"]
    store.finish_letter("b3")
    store.fail_letter("b1", 5, "no\0good", set_aside=True)
    store.fail_letter("b2", 1, "not yet", set_aside=False)
    assert await store.take_letters(["a"]) == [Letter("b2", "body", "b", 1)]
    await until(lambda: (store.report().letters_waiting, store.report().letters_set_aside) == (4, 1))
    assert await store.trim_letters(2) == 2
    assert await store.retry_letters() == 1
    assert keys(await store.take_letters()) == ["a2", "b1", "b2"]
    for key in ("a2", "b1"):
        store.fail_letter(key, 8, "no good", set_aside=True)
    assert (await store.trim_letters(1), await store.retry_letters()) == (1, 1)
    assert keys(await store.take_letters()) == ["b1", "b2"]


async def test_letters_keep_their_order_when_a_room_moves(saves, open_store):
    first = await open_store(saves)
    second = await open_store(saves)
    second.watch_letters(lambda: None)
    await first.write(await room_with(first, "r"), 1, [], letters=[Letter("1", ""), Letter("2", "")])
    await second.write(await room_with(second, "r", epoch=2), 2, [], letters=[Letter("3", "")])
    assert await second.take_letters() == []
    assert keys(await first.take_letters()) == ["1", "2"]
    await first.finish_letter("1")
    await first.close()
    await until(lambda: len(query(saves, "SELECT DISTINCT server FROM truetick_outbox")) == 1)
    assert keys(await second.take_letters()) == ["2", "3"]


async def test_another_threads_loop_may_ask(saves, open_store):
    store = await open_store(saves)
    await store.write(await room_with(store, "r"), 1, [], letters=[Letter("k", "")])

    async def take():
        return await store.take_letters()

    assert keys(await asyncio.to_thread(asyncio.run, take())) == ["k"]
