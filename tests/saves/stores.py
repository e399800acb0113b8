"""What the tests of the store share."""

import asyncio
import time

import pytest

from truetick_server.saves import jobs, presence, worker
from truetick_server.saves.place import parse_place
from truetick_server.saves.store import Store
from truetick_server.saves.values import Hold, Row

DEAD_SECONDS = 0.5


@pytest.fixture
async def open_store(monkeypatch):
    """Opens stores, each of which is a server of its own. Their intervals are short, to save time."""
    monkeypatch.setattr(jobs, "LINGER_SECONDS", 0.002)
    monkeypatch.setattr(worker, "BEAT_SECONDS", 0.03)
    monkeypatch.setattr(worker, "RETRY_SECONDS", 0.02)
    monkeypatch.setattr(worker, "_WANTED_SECONDS", 0.01)
    monkeypatch.setattr(worker, "_WAITING_SECONDS", 0.01)
    monkeypatch.setattr(presence, "DEAD_SECONDS", DEAD_SECONDS)
    stores = []

    async def open_one(saves, game="game", **options):
        stores.append(await Store.open(parse_place(str(saves)), game, **options))
        return stores[-1]

    yield open_one
    for store in stores:
        await store.close()


def new_hold(run, epoch=1):
    """Its `wanted` has the accounts that it was asked for, and its `told` a True for each call of on_lost."""
    wanted = set()
    told = []
    hold = Hold(run, epoch, wanted.add, lambda: told.append(True))
    hold.wanted = wanted
    hold.told = told
    return hold


async def room_with(store, run, *accounts, epoch=1):
    hold = new_hold(run, epoch)
    await store.open_room(hold)
    for account in accounts:
        await store.claim(hold, account, account.title())
    return hold


def xp(amount):
    return {"Progress": {"xp": amount}}


def row(account, amount, released=False):
    return Row(account, xp(amount), released)


def stop_beating(store):
    """Make it look dead to the others, as a frozen server does. Returns what wakes it again."""
    beating = store._worker._presence
    beating.beat = lambda: None
    return lambda: delattr(beating, "beat")


async def until(condition, seconds=20):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "it never happened"
        await asyncio.sleep(0.002)


async def stays_waiting(future, seconds=0.05):
    done, _ = await asyncio.wait([future], timeout=seconds)
    return not done
