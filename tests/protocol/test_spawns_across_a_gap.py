"""A view is told of each spawn once, and as a spawn, across a pause, a leap or a long time without frames."""

from itertools import combinations

import numpy as np
import pytest

import truetick as tt
from truetick.codec.snapshot import Snapshot
from truetick.prediction.predictor import Predictor
from truetick.prediction.spawns import PROVISIONAL_ID, _cheapest_in_order, match_spawns
from truetick.protocol.client.spawn_news import SPAWN_NEWS_IDS_MAX, SpawnNews
from truetick.protocol.server.requests import Pause, Resume
from truetick.testing import Network, Rig

from tests.protocol.fault_game import Bullet, Mine, Trigger, Truth, fault_game
from tests.protocol.faults import run_faults


@pytest.mark.parametrize("stall_seconds", [0.5, 4])
def test_a_shot_that_is_confirmed_along_with_a_pause_spawns_once(stall_seconds):
    game = fault_game(Truth(), hides=False, churns=False, rapid_fire=False)
    rig = Rig(game, tick_rate=20, snapshot_rate=10)
    ann = rig.join(network=Network(lag=0.1), fps=20)
    rig.run(1)
    news = []

    def draw(frame):
        for kind in (Bullet, Mine):
            news.extend(("spawned", kind) for _ in frame.spawned(kind))
            news.extend(("despawned", kind) for _ in frame.despawned(kind))

    ann.on_frame = draw
    presses = iter([True])
    ann.controls = lambda frame: Trigger(fire=next(presses, False))
    ann.stall(stall_seconds, up=False)
    rig.run(0.4)
    rig._server.room.request(Pause())
    rig.run(stall_seconds + 0.5)
    assert ann.frame.speed == 0
    assert ann.world[Bullet].id.tolist() == rig.world[Bullet].id.tolist()
    rig._server.room.request(Resume())
    rig.run(0.5)
    assert news == [("spawned", Bullet), ("spawned", Mine)]


@pytest.mark.parametrize("ending", ["snapshot", "hitch", "pause"])
@pytest.mark.parametrize("is_sent_later", [False, True])
def test_a_press_that_only_the_server_has_used_does_not_take_an_earlier_shots_place(ending, is_sent_later):
    rig = Rig(fault_game(Truth(), hides=False, churns=False, rapid_fire=True), tick_rate=20, snapshot_rate=10)
    ann = rig.join(fps=20)
    rig.run(1)
    session = ann._machine._session
    before = session.newest
    presses = iter([True, True])
    ann.controls = lambda frame: Trigger(fire=next(presses, False))
    rig.run(1.5 if ending == "hitch" else 0.4)
    after = session.newest
    first_id, second_id = rig.world[Bullet].id.tolist()
    # By all but its serial, the server's second shot looks like the client's first.
    tick = before.tick + 9
    bullets = after.tables[session.schema.entities.index(Bullet)]
    tables = list(after.tables)
    rows = bullets.rows | {"x": np.array([5.0, 0.0]), "born": np.array([tick - 1, tick])}
    tables[session.schema.entities.index(Bullet)] = bullets._replace(rows=rows)

    predictor = Predictor(session.rules, {}, 20, ann.player)
    predictor.add_snapshot(before, 0, [], sync=True)
    sent = [(1, tick, (0, 1, 0)), (2, tick, (0, 1, 0))]
    predictor.advance(tick, 1, 0, sent[:1] if is_sent_later else sent, session.frames.scene)
    predictor.advance(tick, 1, 0, sent, session.frames.scene)
    (drawn_id,) = predictor._run.predicted_rows(Bullet)["id"].tolist()

    predictor.add_snapshot(after._replace(tables=tables), 3, [], sync=True)
    if ending == "pause":
        predictor.stand_still(session.frames.scene)
    else:
        predictor.advance(after.tick + 4, 1, 0, [(3, tick, (0, 0, 0))], session.frames.scene)
    assert predictor.renamed.get(first_id) == drawn_id
    assert predictor.renamed.get(second_id) != drawn_id


class Drop(tt.Entity):
    pass


class Rain(tt.Game):
    entities = (Drop,)

    def step(self, world, inputs):
        world.spawn(Drop)

    def visible(self, world, player):
        return {Drop: world[Drop].id > 0}


def test_what_spawned_in_sight_during_a_long_hitch_has_not_entered():
    rig = Rig(Rain, tick_rate=10, snapshot_rate=10)
    ann = rig.join(fps=10)
    rig.run(1)
    spawned = [*ann.world[Drop].id]
    ann.on_frame = lambda frame: spawned.extend(drop.id for drop in frame.spawned(Drop))
    ann.hitch(4)
    rig.run(5)
    assert len(spawned) > 40
    assert spawned == ann.world[Drop].id.tolist()


def test_the_news_of_spawns_is_bounded():
    news = SpawnNews(snapshots_min=2)
    for tick in range(10):
        news.add(Snapshot(tick, [], {}, born=tuple(range(SPAWN_NEWS_IDS_MAX // 4))))
    assert [snapshot.tick for snapshot in news.take(7, 9)] == [6, 7, 8, 9]
    assert [snapshot.tick for snapshot in news.take(7, 8)] == [8]


def test_the_last_shots_of_a_burst_keep_their_order_when_the_first_are_gone():
    def bullets(ids, serial, born):
        columns = {"id": ids, "owner": [1] * len(ids), "serial": serial, "born": born}
        return {name: np.array(values) for name, values in columns.items()} | {"x": np.zeros(len(ids))}

    old = bullets([PROVISIONAL_ID + one for one in range(3)], serial=[6, 7, 8], born=[59, 60, 61])
    new = bullets([46, 48], serial=[7, 8], born=[61, 62])
    old["x"][:] = [5, 1, 0]  # So the first of the server's is nearest to the last that was predicted.
    matches = match_spawns(Bullet, old, new, None)
    assert (matches.old_rows.tolist(), matches.new_rows.tolist()) == ([1, 2], [0, 1])


def test_the_cheapest_pairing_is_the_best_of_all_that_keep_the_order():
    dice = np.random.default_rng(0)
    for rows in [0, 1, 2, 3, 4, 5] * 5:
        costs = dice.random((rows, 5))
        totals = {one: costs[range(rows), list(one)].sum() for one in combinations(range(5), rows)}
        assert tuple(_cheapest_in_order(costs)) == min(totals, key=totals.get)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1654, 1925, 4559, 9554])
def test_faults_that_once_gave_a_view_wrong_news(seed):
    assert run_faults(seed) > 0
