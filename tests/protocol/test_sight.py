"""Interest management: fog of war, hidden cards, and any rule at all against the plain answer."""

import numpy as np
import pytest

import truetick as tt
from truetick.codec import batch, interest
from truetick.packing import pack
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick.testing import Network, Rig

from tests.games import Blank, Churn, Keys, Say, Thing, game_with
from tests.protocol.test_replication import newest, overhear

SIGHT = 50


class Scout(tt.Entity, predicted="owner"):
    x = tt.Float()
    y = tt.Float()


class Beast(tt.Entity):
    x = tt.Float()
    y = tt.Float()


class Roar(tt.Event):
    beast = tt.Int()


class Fog(Blank):
    """Beasts walk right at 1 a tick and roar. Each player sees those near their scout."""

    entities = (Scout, Beast)
    events = (Roar,)

    def start(self, world):
        world.spawn_many(Beast, 2, x=[-100, 5000])

    def join(self, world, player):
        world.spawn(Scout, owner=player, x=1000 * (player - 1))

    def step(self, world, inputs):
        world[Beast].x += 1
        for beast in world[Beast] if world.tick % 10 == 0 else ():
            world.emit(Roar(beast=beast.id), about=beast)
        if world.tick == 100:
            world.spawn(Beast, x=-20)
        elif world.tick == 110:
            world.despawn(world.all(Beast)[-1])
        elif world.tick == 181:
            world.teleport(world.all(Beast)[1], x=-10)
        elif world.tick == 200:
            world.teleport(world.all(Beast)[1], x=9000)

    def visible(self, world, player):
        scout = world.one(Scout, owner=player)
        return {kind: tt.space.within(world[kind], scout, SIGHT) for kind in (Scout, Beast)}


def test_in_fog_things_enter_and_leave_without_gliding_and_a_view_can_tell_that_from_a_despawn(tmp_path):
    rig, story, drawn = Rig(Fog, record=tmp_path / "fog.ttr"), [], []
    ann, bob = rig.join(network=Network(lag=0.1)), rig.join()

    def watch(frame):
        drawn.extend(frame.world[Beast].x)
        story.extend(
            (how, beast.id)
            for how in ("entered", "spawned", "despawned", "left")
            for beast in getattr(frame, how)(Beast)
        )

    rig.run(0.2)
    ann, bob = sorted((ann, bob), key=lambda client: client.player)
    ann.on_frame, bob.on_frame = watch, None
    rig.run(4)
    rig.close()
    assert story == [
        ("entered", 1),
        ("spawned", 5),
        ("despawned", 5),
        ("left", 1),
        ("entered", 2),
        ("left", 2),
    ]
    assert max(map(abs, drawn)) <= SIGHT
    assert ([roar.beast for roar in ann.events].count(2), list(bob.events)) == (1, [])
    assert bob.world[Scout].owner.tolist() == [2]
    with Recording(tmp_path, Fog) as recording:
        playback = Playback(recording, 90, 90)
        for player, beasts in ((None, [1, 2]), (1, [1]), (2, [])):
            playback.player = player
            assert playback.advance(0).world[Beast].id.tolist() == beasts


class Card(tt.Entity):
    face = tt.Text(20)
    played = tt.Bool()


class Cards(Blank):
    """Everybody is one audience, which sees the played cards. A hand is its owner's alone."""

    entities = (Card,)
    spectators = True

    def start(self, world):
        world.spawn(Card, face="top of the deck")

    def join(self, world, player):
        world.spawn_many(Card, 2, owner=player, face=[f"ace of {player}", f"king of {player}"])

    def command(self, world, player, command):
        card = world.all(Card, owner=player)[0]
        card.played, card.owner = True, 0

    def audience(self, world, player):
        return "table"

    def visible(self, world, player):
        return {Card: world[Card].played}


def test_hidden_cards_reach_no_socket_but_their_owners():
    rig = Rig(Cards)
    rig._server.room._runner.encoder._compressor = None
    clients = rig.join(), rig.join(), rig.join(spectate=True)
    heard = [overhear(client) for client in clients]
    rig.run(0.5)
    clients[0].send(Say())
    clients[1].drop(0.2)
    rig.run(1)
    faces = ("top of the deck", "ace of 1", "king of 1", "ace of 2", "king of 2")
    wanted = [["ace of 1", "king of 1"], ["ace of 1", "ace of 2", "king of 2"], ["ace of 1"]]
    assert [[face for face in faces if pack(face) in data] for data in heard] == wanted
    assert [client.world[Card].face.tolist() for client in clients] == wanted


def test_a_game_that_hides_admits_only_the_admin_as_a_spectator():
    rig = Rig(Fog)
    refused, admin = rig.join(spectate=True), rig.join(spectate=True, _admin=True)
    rig.run(0.5)
    assert ("only with the admin token" in refused.closed, len(admin.world[Beast]), len(admin.events)) == (
        True,
        2,
        4,
    )


@pytest.mark.parametrize("seed", range(4))
def test_under_any_rule_and_changing_audiences_each_client_has_exactly_its_rows(seed):
    wanted = {}

    class Shifting(Churn):
        def audience(self, world, player):
            return (world.tick // (5 + player) + player) % 3

        def visible(self, world, player):
            key, things = self.audience(world, player), world[Thing]
            return {Thing: (things.id + world.tick // 7) % 3 != key} if key or seed % 2 else {}

        def step(self, world, inputs):
            super().step(world, inputs)
            for player in world.players:
                mask = self.visible(world, player).get(Thing, True) | (world[Thing].owner == player)
                wanted[world.tick, player] = [
                    getattr(world[Thing], name)[mask] for name in ("id", "x", "grid")
                ]

    rig = Rig(Shifting, seed=seed, tick_rate=20, snapshot_rate=10)
    for _ in range(4):
        rig.join(fps=10).controls = Keys(move=1)
    for round in range(80):
        rig.run(0.1)
        rig.clients[0].freeze(2 * (round == 20))
        for client in rig.clients if round else ():
            snapshot = newest(client)
            (ids, x, grid), rows = wanted[snapshot.tick, client.player], snapshot.tables[0].rows
            assert (rows["id"].tolist(), rows["grid"].tolist()) == (ids.tolist(), grid.tolist())
            assert np.abs(rows["x"] - x).max() <= 1 / 512
    assert [client._machine.syncs for client in rig.clients[1:]] == [1, 1, 1]


def test_a_crowd_whose_views_are_encoded_in_batches_each_has_exactly_its_rows(monkeypatch):
    wanted, batches, encode = {}, [], batch.encode_deltas
    monkeypatch.setattr(
        batch, "encode_deltas", lambda *given: batches.append(len(given[1])) or encode(*given)
    )
    monkeypatch.setattr(batch, "SETS_MAX", 5)

    class Herd(Fog):
        def start(self, world):
            world.spawn_many(Beast, 300, x=world.random.uniform(-50, 7000, size=300))

        def step(self, world, inputs):
            world[Beast].x += world.random.uniform(-20, 20, size=300)
            world.despawn(world.all(Beast)[0])
            world.spawn(Beast, x=world.random.uniform(0, 7000))
            for scout in world[Scout]:
                wanted[world.tick, scout.owner] = {
                    b.id: b.x for b in world[Beast] if abs(b.x - scout.x) <= SIGHT
                }

    rig = Rig(Herd, tick_rate=20, snapshot_rate=10)
    for _ in range(7):
        rig.join(fps=5)
    rig.run(0.3)
    for _ in range(15):
        rig.run(0.1)
        for client in rig.clients:
            rows, truth = newest(client).tables[1].rows, wanted[newest(client).tick, client.player]
            assert dict(zip(rows["id"], rows["x"], strict=True)) == pytest.approx(truth, abs=1 / 512)
    assert batches.count(5) > 20


def test_an_audience_shares_one_answer_and_one_encoding(monkeypatch):
    asked, encoded, select = [], [], interest._selected_rows
    monkeypatch.setattr(
        interest, "_selected_rows", lambda *arguments: encoded.append(1) or select(*arguments)
    )
    rig = Rig(
        game_with(
            audience=lambda world, player: player % 2, visible=lambda w, p: asked.append(p) or {Thing: False}
        )
    )
    for _ in range(6):
        rig.join(fps=5)
    rig.run(0.5)
    asked.clear(), encoded.clear()
    rig.run(0.5)
    assert len(asked) == len(encoded) == 2 * 10


@pytest.mark.parametrize(
    ("visible", "cause"),
    [
        (lambda world, player: None, "returns a dict"),
        (lambda world, player: {Thing: [True, False, True] * 9}, "must give Thing one bool"),
        (lambda world, player: {Thing: [10**6]}, "not an id"),
        (lambda world, player: world.spawn(Thing), "only read the world"),
    ],
)
def test_a_slip_in_visible_stops_the_room_and_shows_nothing(visible, cause):
    rig = Rig(game_with(Churn, visible=visible))
    ann = rig.join()
    with pytest.raises(tt.GameCrash, match="in visible on tick 3") as raised:
        rig.run(1)
    rig.run(0.1)
    assert (cause in str(raised.value.error), ann.frame, "in visible" in ann.closed) == (True, None, True)
