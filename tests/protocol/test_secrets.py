"""What happens between two snapshots, where `visible` is never asked, and slips that would show too much."""

import pytest

import truetick as tt
from truetick.packing import pack
from truetick.testing import Rig

from tests.games import Blank, game_with
from tests.protocol.test_replication import overhear


class Card(tt.Entity):
    x = tt.Float()
    face = tt.Text(20)
    up = tt.Bool()


class Word(tt.Event):
    text = tt.Text(20)


def spawn(**fields):
    return lambda world: world.spawn(Card, **fields)


def change(**fields):
    return lambda world: [setattr(world.one(Card), name, value) for name, value in fields.items()]


def teleport(**fields):
    return lambda world: world.teleport(world.one(Card), **fields)


def say(text):
    return lambda world: world.emit(Word(text=text), about=world.one(Card))


def despawn(world):
    world.despawn(world.one(Card))


def play(*script, sight=lambda world: world[Card].up, drop=False):
    """For players 1 and 2: the bytes that they heard, where they drew a card, and what their frames told."""

    class Table(Blank):
        entities, events = (Card,), (Word,)

        def step(self, world, inputs):
            for tick, act in script:
                if tick == world.tick:
                    act(world)

        def visible(self, world, player):
            return {Card: sight(world)}

    def watched(client):
        heard, places, story = overhear(client), set(), []

        def watch(frame):
            places.update(frame.world[Card].x)
            hows = ("entered", "spawned", "despawned", "left")
            story.extend(how for how in hows if getattr(frame, how)(Card))
            story.extend(event.text for event in frame.events)

        client.on_frame = watch
        rig.run(0.1)
        return heard, places, story

    rig = Rig(Table)
    rig._server.room._runner.encoder._compressor = None
    seen = [watched(rig.join()) for _ in range(2)]
    rig.run(0.5)
    if drop:
        rig.clients[0].drop(0.6)
    rig.run(1.5)
    return seen


SHOWN, HIDDEN = {"up": True, "face": "shown", "x": 5}, {"up": False, "face": "secret", "x": 999}


@pytest.mark.parametrize(
    "script",
    [
        [(61, spawn(**HIDDEN)), (63, change(**SHOWN))],
        [(30, spawn(**SHOWN)), (61, teleport(**HIDDEN)), (63, teleport(**SHOWN))],
        [(30, spawn(**SHOWN)), (61, change(**HIDDEN)), (62, despawn)],
        [(30, spawn(**SHOWN)), (61, change(**HIDDEN)), (61, say("secret"))],
    ],
)
def test_what_was_hidden_between_two_snapshots_is_neither_sent_nor_drawn(script):
    for heard, places, _ in play(*script):
        assert (pack("shown") in heard, pack("secret") in heard, places) == (True, False, {5})


def test_a_teleport_in_sight_does_not_glide_or_blink():
    for _, places, story in play((30, spawn(**SHOWN)), (61, teleport(x=50))):
        assert (places, story) == ({5, 50}, ["spawned"])


def test_a_short_life_shows_in_a_kind_that_is_seen_whole_and_its_owner_always_hears_of_it():
    script = (61, spawn(owner=1)), (61, say("fired")), (62, say("hit")), (62, despawn)
    whole = ["spawned", "fired", "despawned", "hit"]
    assert [story for *_, story in play(*script, sight=lambda world: True)] == [whole, whole]
    assert [story for *_, story in play(*script)] == [["fired", "hit"], []]


def test_last_words_reach_those_who_saw_it_and_a_player_who_had_dropped_gets_what_they_missed():
    script = (30, spawn(**SHOWN)), (60, say("missed")), (109, say("last")), (109, despawn)
    assert [story for *_, story in play(*script, drop=True)] == [
        ["spawned", "missed", "despawned", "last"]
    ] * 2


def test_a_card_that_is_passed_on_and_back_leaves_and_enters():
    stories = [
        story for *_, story in play((30, spawn(owner=1)), (45, change(owner=2)), (60, change(owner=1)))
    ]
    assert stories == [["spawned", "left", "entered"], ["entered", "left"]]


def test_an_event_about_nothing_is_an_error_and_not_a_broadcast():
    with pytest.raises(tt.GameCrash) as raised:
        play((30, lambda world: world.emit(Word(), about=world.get(Card, 99))))
    assert "an entity as `about`, not None" in str(raised.value.error)


@pytest.mark.parametrize("key", [None, [1]])
def test_an_audience_needs_a_key(key):
    rig = Rig(game_with(visible=lambda world, player: {}, audience=lambda world, player: key))
    rig.join()
    with pytest.raises(tt.GameCrash, match="in audience") as raised:
        rig.run(1)
    assert "returns a key" in str(raised.value.error)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"audience": lambda self, world, player: 1}, "no `visible`"),
        ({"visibility": lambda self, world, player: {}}, "Did you mean 'visible'"),
        ({"spectators": "no"}, "True or False"),
    ],
)
def test_a_game_that_only_seems_to_hide_is_refused(members, cause):
    with pytest.raises((tt.TruetickError, tt.GameError), match=cause):
        Rig(type("Open", (Blank,), members))


RULES = """
import truetick as tt

class Card(tt.Entity):
    age = tt.Int()

class Hands(tt.Game):
    entities = (Card,)

    def join(self, world, player):
        world.spawn(Card, owner=player)

    def step(self, world, inputs):
        world[Card].age += 1

    def visible(self, world, player):
        left = 1 / max(0, 20 - int(world.one(Card, owner=player).age))
        return {Card: world[Card].owner == player}
"""


def test_a_crash_in_visible_happens_again_in_every_tool(call, tmp_path):
    (tmp_path / "hands.py").write_text(RULES)
    rig = Rig(tmp_path / "hands.py", record=tmp_path / "a.ttr")
    rig.join()
    with pytest.raises(tt.GameCrash, match="in visible"):
        rig.run(1)
    rig.close()
    game = "--game=hands.py"
    assert "(Pdb) 1" in call("debug", "a.ttr", game, "--tick=9", "--hook=visible", typed="p player\nc\n")[1]
    assert call("shrink", "a.ttr", game, "-o", "b.ttr")[0] == 0
    assert call("clip", "a.ttr", game, "--from=9", "-o", "c.ttr")[0] == 0
    for name in ("a.ttr", "b.ttr", "c.ttr"):
        status, said, _ = call("verify", name, game)
        assert (status, "in visible" in said, "as it did when recorded" in said) == (1, True, True)
        assert "(Pdb) 1" in call("debug", name, game, typed="p player\nq\n")[1]


def test_check_finds_an_audience_whose_members_would_see_different_things(call, tmp_path):
    rules = RULES.replace("20 -", "2000 -") + "    def audience(self, world, player):\n        return 'all'\n"
    (tmp_path / "hands.py").write_text(rules)
    status, said, _ = call("check", "hands.py", "--seconds=1")
    assert (status, "`visible` shows them different Card entities" in said) == (1, True)
