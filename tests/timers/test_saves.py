"""A Timer in saved progress."""

import json

import pytest

import truetick as tt
from truetick.loading.rules import load_rules
from truetick.simulation.save_collector import SaveCollector
from truetick.simulation.stored_values import UnfitSave, loads_for
from truetick.testing import Rig
from truetick_client import connect_async
from truetick_server.options import Options
from truetick_server.recipe import Recipe
from truetick_server.server import Server

from tests.games import advance, simulate
from tests.saves.databases import query
from tests.server.test_sockets import until


class Buffs(tt.Entity, saved=True):
    xp = tt.Int()
    haste = tt.Timer()


class Inn(tt.Game):
    entities = (Buffs,)
    tick_rate = 20


class Tavern(Inn):
    def join(self, world, player):
        buffs = world.one(Buffs, owner=player)
        buffs.haste = buffs.haste or 1000


def test_a_running_timer_is_saved_when_set_every_five_seconds_and_when_it_runs_out():
    simulation = simulate(Inn)
    collector = SaveCollector(simulation)
    saves = {}
    for tick in range(1, 400):
        advance(simulation, joins=((1, ""),) if tick == 1 else ())
        if tick == 30:
            simulation.world.one(Buffs).haste = 11
        if tick == 140:
            simulation.world.one(Buffs).xp = 1
        collector.note_tick()
        if changed := collector.take().changed:
            saves[tick] = changed[1]["Buffs"]["haste"]
    assert saves == {1: 0, 30: 11, 100: 7.5, 140: 5.5, 200: 2.5, 250: 0}


def test_it_waits_while_its_player_is_away_and_the_recording_verifies(tmp_path, verified):
    rig = Rig(Inn, record=tmp_path / "run.ttr")
    rig.run(1)
    ann = rig.join(profile="ann", saved={Buffs: {"haste": 10}})
    rig.run(2)
    buffs = rig.world.one(Buffs)
    ann.disconnect()
    rig.run(3)
    assert buffs.haste == pytest.approx(8, abs=0.2)
    rig.join(profile="ann")
    while not rig.world.players:
        rig.run(0.01)
    assert rig.world.one(Buffs).haste == buffs.haste
    rig.close()
    assert verified(tmp_path / "run.ttr", Inn)


def test_what_is_stored_is_seconds_at_any_rate():
    with tt.Run(Inn, tick_rate=50) as game:
        game.step(ticks=9)
        game.join(saved={Buffs: {"haste": 2}})
        game.step(ticks=51)
        assert game.world.one(Buffs).haste == 1
    schema = load_rules(Inn).schema
    assert loads_for(schema, {}, 1, {"Buffs": {"haste": 3}}) == ((1, 0, (0, 3.0)),)
    with pytest.raises(UnfitSave, match=r"Buffs\.haste"):
        loads_for(schema, {}, 1, {"Buffs": {"haste": "soon"}})


@pytest.mark.slow
async def test_a_stop_saves_the_exact_seconds_and_a_resume_at_another_rate_goes_on_from_them(tmp_path):
    saves = str(tmp_path / "saves.sqlite")

    def serve(rate):
        options = Options(port=0, saves=saves, record=tmp_path / "recordings", resume=True)
        return Server(Recipe(load_rules(Tavern), tick_rate=rate), options)

    def stored():
        ((text,),) = query(saves, "SELECT saved FROM truetick_accounts")
        return json.loads(text)["Buffs"]["haste"]

    server = serve(100)
    await server.__aenter__()
    async with connect_async(server.url, name="ann", game=Tavern, reconnect=0):
        first = server.rooms["main"].simulation
        await until(lambda: first.world.one(Buffs).haste < 999.8)
        await server.__aexit__(None, None, None)
    left = first.world.one(Buffs).haste
    assert stored() == left

    async with serve(50) as server:
        await until(lambda: "main" in server.rooms and server.rooms["main"].simulation.tick > first.tick + 2)
        second = server.rooms["main"].simulation
        # The store's seconds enter on the first tick, and count from there.
        assert second.world.one(Buffs).haste == pytest.approx(left - (second.tick - first.tick - 1) / 50)
