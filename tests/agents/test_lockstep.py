"""Lockstep, with both machines on a virtual clock."""

import random

import numpy as np
import pytest

import truetick as tt
from truetick.codec.exact import ExactDecoder, ExactEncoder
from truetick.errors import GameError, Malformed, TruetickError
from truetick.games import arena
from truetick.games.pong import Ball, Controls, Paddle
from truetick.packing import pack, unpack
from truetick.protocol.from_server import is_snapshot
from truetick.protocol.messages import INPUT, OUTCOME, STEP, Close
from truetick.protocol.server import events
from truetick.protocol.server.requests import Pause, Resume, SetSpeed, Step, Stop
from truetick.simulation.outlook import Outlook

from tests.agents.stepped import Stepped

DOWN, UP = Controls(move=1), Controls(move=-1)


class Keys(tt.Input):
    tap = tt.Press()


class Purse(tt.Entity):
    taps = tt.Int()
    coins = tt.Int(visible="owner")
    luck = tt.Int(visible="server")


class Mine(tt.Entity):
    shown = tt.Bool()


class Tapped(tt.Event):
    tick = tt.Int()


class Blast(tt.Event):
    mine = tt.Int()


class Do(tt.Command):
    what = tt.Text(10)


class Field(tt.Game):
    """Players see only the mines that are shown. Commands do all else."""

    input = Keys
    entities = (Purse, Mine)
    events = (Tapped, Blast)
    commands = (Do,)
    max_players = 3
    spectators = True

    def join(self, world, player):
        world.spawn(Purse, owner=player, coins=100 + player, luck=777)

    def step(self, world, inputs):
        for player, keys in inputs.items():
            if keys.tap:
                world.one(Purse, owner=player).taps += 1
                world.emit(Tapped(tick=world.tick))

    def command(self, world, player, command):
        if command.what in ("lay", "bury"):
            world.spawn(Mine, shown=command.what == "lay")
        elif command.what == "flip":
            world[Mine].shown[:] = ~world[Mine].shown
        elif command.what == "blast":
            for mine in world[Mine]:
                world.emit(Blast(mine=mine.id), about=mine)
                world.despawn(mine)
        elif command.what == "end":
            world.end()
        elif command.what == "kick":
            world.kick(player, "asked for it")
        else:
            raise tt.Refuse("no such thing")

    def visible(self, world, player):
        return {Mine: world[Mine].shown}


def pair(game="pong", **options):
    table = Stepped(game, 2, **options)
    return table, table.join("ann"), table.join("bob")


def ticks_of(frames):
    return [frame and frame.world.tick for frame in frames]


def test_each_step_is_the_tick_of_a_run_and_each_frame_is_what_that_player_sees_of_it():
    dice = random.Random(1)
    table, *remotes = pair("arena", seed=5)
    run = tt.Run("arena", seed=5)
    players = [run.join("ann"), run.join("bob")]
    told = []
    for tick in range(1, 100):
        controls = [
            arena.Controls(dx=dice.uniform(-1, 1), aim=dice.uniform(0, 6), fire=dice.random() < 0.5)
            for _ in "ab"
        ]
        if tick % 40 == 1:
            remotes[1].machine.send(arena.Say(text="hi"))
            run.send(players[1], arena.Say(text="hi"))
        frames = table.step(dict(zip(remotes, controls, strict=True)))
        run.step(dict(zip(players, controls, strict=True)))
        assert table.simulation.digest() == run._simulation.digest()
        told += frames[0].events
        for frame in frames:
            seen = run.visible_to(frame.player)
            assert (frame.world.tick, frame.world.players) == (tick, seen.players)
            for kind in seen.kinds:
                ours, theirs = (world._state.stores[kind].rows() for world in (frame.world, seen))
                assert ours.keys() == theirs.keys()
                assert all(np.array_equal(ours[name], theirs[name]) for name in ours)
    assert told


def test_no_tick_runs_until_enough_are_in_and_all_have_stepped():
    table = Stepped("pong", 2)
    ann = table.join("ann")
    assert table.step({ann: DOWN}) == [None]
    table.wait(30)
    assert (table.simulation.tick, ann.error) == (0, None)
    bob = table.join("bob")
    assert ticks_of([*table.step({bob: UP}), ann.frame()]) == [1, 1]
    assert [event.missing for event in table.events if isinstance(event, events.Arrived)] == [1, 0]
    assert table.simulation.world[Paddle].y.tolist() == [231, 219]
    status = table.room.status()
    assert (status.connected_players, status.spectators, status.free_seats, status.paused) == (2, 0, 0, False)
    assert "the game is full, at 2" in str(table.join("cy").error)


def test_one_who_gives_up_before_the_first_tick_leaves_no_trace_and_no_token_to_a_seat():
    table, ann, bob = pair()
    assert "the game is full, at 2" in str(table.join().error)
    table.drop(ann)
    assert table.step({bob: UP}) == [None]
    cy = table.join("cy")
    assert ticks_of(table.step({cy: UP})) == [1]
    assert {player: entry.name for player, entry in table.simulation.world.players.items()} == {
        2: "bob",
        3: "cy",
    }
    ann.offline = False
    table.wait(1)
    assert (ann.error.code, table.told(events.Withdrew)) == (Close.NO_SEAT, ["ann"])


def test_a_stalled_agent_is_named_then_passed_over_and_later_waited_for_again():
    table, ann, bob = pair(Field)
    table.step({ann: None, bob: None})
    table.wait(30)  # Nobody is waiting, so nobody is late.
    table.step({ann: Keys(tap=True)})
    table.wait(9.9)
    assert (ann.frame(), table.told(events.Stalled), table.told(events.PassedOver)) == (None, ["bob"], [])
    table.wait(0.2)
    assert (ticks_of([ann.frame()]), table.told(events.PassedOver)) == ([2], ["bob"])
    assert ticks_of(table.step({ann: Keys(tap=True)})) == [3]

    assert table.step({bob: None}) == [None]
    assert ticks_of(table.step({ann: None})) == [4]
    assert bob.frame().events == [Tapped(tick=2), Tapped(tick=3)]
    assert (bob.missed_ticks, ann.missed_ticks) == (2, 0)
    assert table.step({ann: None}) == [None]


def test_one_who_comes_while_a_tick_is_held_up_gets_the_whole_time_to_step():
    table, ann, bob = pair(Field)
    table.step({ann: None, bob: None})
    table.step({ann: None})
    table.wait(9)
    cy = table.join("cy")
    table.wait(1.5)
    assert (table.told(events.Stalled), table.told(events.PassedOver)) == (["bob"], ["bob"])
    assert ticks_of(table.step({cy: None})) == [2]


@pytest.mark.parametrize("lost", ["nothing", "the step", "a step that waits", "the outcome"])
def test_across_a_drop_each_step_runs_once_and_the_game_never_knows(lost):
    table, ann, bob = pair(Field)
    table.step({ann: None, bob: None})
    if lost == "nothing":
        table.drop(bob)
    bob.machine.send(Do(what="lay"))
    bob.machine.step(Keys(tap=True))
    if lost == "the step":
        table.drop(bob)
    if lost == "a step that waits":
        table.settle()
        table.drop(bob)
    bob.deaf = lost == "the outcome"
    table.step({ann: None})
    if lost == "the outcome":
        table.drop(bob)
    table.wait(5)
    bob.offline = bob.deaf = False
    table.wait(0.1)
    frame = bob.frame()
    assert (frame.world.tick, frame.events, len(frame.spawned(Mine))) == (2, [Tapped(tick=2)], 1)
    assert table.told(events.Dropped) == ["bob"]

    run = tt.Run(Field)
    run.join("ann"), run.join("bob"), run.step()
    run.send(2, Do(what="lay"))
    run.step({2: Keys(tap=True)}, ticks=2)
    assert table.step({ann: None, bob: None})[1].events == []
    assert table.simulation.digest() == run._simulation.digest()


def test_the_seat_of_one_who_drops_is_held_by_the_wall_clock_however_many_ticks_run():
    table, ann, bob = pair(step_seconds_max=1, reconnect_seconds_max=2)
    table.step({ann: UP, bob: UP})
    table.drop(bob)
    table.step({ann: UP})
    table.wait(1.2)
    for _ in range(150):
        (frame,) = table.step({ann: UP})
    assert not frame.world.players[2].connected
    table.wait(1)
    assert list(table.step({ann: UP})[0].world.players) == [1]


def test_nobody_waits_for_one_who_leaves_and_an_empty_room_gathers_again():
    table, ann, bob = pair()
    table.step({ann: UP, bob: UP})
    table.drop(bob, keep_seat=False)
    cy = table.join("cy")  # The seat is free, although no tick has run.
    assert list(table.step({ann: UP, cy: UP})[0].world.players) == [1, 3]
    table.drop(cy, keep_seat=False)
    assert list(table.step({ann: UP})[0].world.players) == [1]
    table.drop(ann, keep_seat=False)
    table.wait(1)
    assert (table.simulation.tick, table.simulation.world.players) == (4, {})
    assert table.step({table.join(): UP}) == [None]


def test_a_program_that_is_started_again_has_its_seat_and_its_first_step_runs():
    table = Stepped("pong", 1)
    ann = table.join("ann", account="a")
    table.step({ann: DOWN})
    table.drop(ann)
    (frame,) = table.step({table.join("ann", account="a"): DOWN})
    assert (frame.player, frame.world.tick, frame.world.one(Paddle).y) == (1, 2, 237)


def test_secrets_stay_secret_and_what_comes_and_goes_has_its_cause():
    table, ann, bob = pair(Field)

    def after(*commands):
        for what in commands:
            bob.machine.send(Do(what=what))
        frame, _ = table.step({ann: None, bob: None})
        changes = (frame.spawned, frame.entered, frame.left, frame.despawned)
        return frame, [[mine.id for mine in change(Mine)] for change in changes]

    frame, _ = after()
    assert frame.world.one(Purse, owner=1).coins == 101
    with pytest.raises(GameError):
        _ = frame.world.one(Purse, owner=2).coins
    assert not any(secret.to_bytes(8, "little") in b"".join(ann.heard) for secret in (102, 777))
    assert after("lay", "bury")[1] == [[3], [], [], []]
    assert after("flip")[1] == [[], [4], [3], []]
    frame, changes = after("blast")
    assert (changes, frame.events) == ([[], [], [], [4]], [Blast(mine=4)])


def test_all_of_a_steps_commands_run_on_its_tick_and_its_frame_has_the_refusals():
    table = Stepped(Field, 1)
    ann = table.join()
    for what in ["dance", *["lay"] * 64]:
        ann.machine.send(Do(what=what))
    (frame,) = table.step({ann: None})
    assert len(frame.world[Mine]) == 63
    assert [reason for _, reason in frame.refusals] == ["too many commands at once", "no such thing"]


@pytest.mark.parametrize(("what", "code"), [("end", Close.ENDED), ("kick", Close.KICKED)])
def test_the_last_outcome_comes_before_the_goodbye(what, code):
    table = Stepped(Field, 1)
    ann = table.join()
    table.step({ann: None})
    ann.machine.send(Do(what=what))
    assert table.step({ann: Keys(tap=True)})[0].events == [Tapped(tick=2)]
    assert ann.error.code == code


def test_a_step_after_one_that_was_given_up_on_waits_its_turn_and_loses_no_event():
    table, ann, bob = pair(Field)
    assert table.step({ann: Keys(tap=True)}) == table.step({ann: Keys(tap=True)}) == [None]
    table.step({bob: None})
    assert ann.frame() is None
    table.step({bob: None})
    assert ann.frame().events == [Tapped(tick=1), Tapped(tick=2)]


def test_a_spectator_gets_snapshots_by_the_wall_clock_with_every_event_and_the_last_state():
    table = Stepped(Field, 1)
    ann = table.join()
    watcher = table.join(spectator=True)
    seen = []
    for _ in range(30):
        for _ in range(9):
            table.step({ann: Keys(tap=True)})
        table.wait(0.05)
        frame = watcher.machine.frame(table.now_ns, None)
        assert (frame.world.tick, frame.speed) == (table.simulation.tick, 1)
        seen += frame.events
    assert seen == [Tapped(tick=tick) for tick in range(1, 271)]
    table.wait(1)
    assert sum(map(is_snapshot, watcher.heard)) == 30
    assert watcher.machine.downlink.slow_rate is None
    for _ in range(3):
        table.step({ann: None})
    table.room.request(Stop(Close.SHUTDOWN, "bye"))
    table.settle()
    assert watcher.machine.server_world().tick == 273


def test_a_spectator_who_stops_reading_is_sent_no_more_and_is_closed_by_the_wall_clock():
    table = Stepped("pong", 1, idle_seconds_max=3)
    ann = table.join()
    watcher = table.join(spectator=True)
    for step in range(50):
        watcher.deaf = step > 10
        for _ in range(5):
            table.step({ann: UP})
        table.wait(0.05)
    assert table.room.status().spectators == 1
    assert 30 <= table.room.status().syncs_sent <= 35
    table.wait(1.5)
    assert table.room.status().spectators == 0


def test_an_admin_can_pause_and_step_but_set_no_speed():
    table, ann, bob = pair()
    table.room.request(Pause())
    table.step({ann: UP})
    table.wait(15)  # A pause is held against nobody.
    assert table.step({bob: UP}) == [None]
    table.room.request(Step(1))
    table.wait(0.05)
    assert ticks_of([ann.frame(), bob.frame(), *table.step({ann: UP, bob: UP})]) == [1, 1, None, None]
    table.room.request(Resume())
    table.wait(0.05)
    assert (ticks_of([ann.frame()]), table.told(events.PassedOver)) == ([2], [])
    with pytest.raises(TruetickError, match="no speed"):
        table.room.request(SetSpeed(2))


def test_each_wrong_way_to_play_is_told_the_right_one():
    table = Stepped("pong", 1)
    refused = table.join(steps=False).error
    assert (refused.code, "can only watch" in str(refused)) == (Close.NO_SEAT, True)
    agent = table.join().machine
    with pytest.raises(TruetickError, match=r"play with client\.step"):
        agent.take_controls(UP, 0)
    with pytest.raises(GameError, match="instance of the game's input"):
        agent.step({"move": 1})
    with pytest.raises(TruetickError, match="a spectator cannot step"):
        table.join(spectator=True).machine.step(UP)
    clocked = Stepped("pong", None)
    player = clocked.join()
    clocked.wait(0.1)
    with pytest.raises(TruetickError, match="--lockstep N"):
        player.machine.step(UP)


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([[STEP, 0]], "a step is"),
        ([[STEP, 0, [10**6]]], "Controls.move"),
        ([[STEP, 0, [0]]] * 2, "must wait for the outcome"),
        ([[INPUT, 1, [0], 0, 0]], "an agent cannot send"),
    ],
)
def test_a_bad_step_closes_only_its_sender(messages, reason):
    table, ann, bob = pair()
    for message in messages:
        table.room.receive(ann.line, pack(message), 0)
    table.settle()
    assert (ann.error.code, reason in str(ann.error), bob.error) == (Close.BAD_MESSAGE, True, None)


def test_outcomes_do_not_pile_up_for_an_agent_that_steps_without_reading():
    table = Stepped("pong", 1)
    ann = table.join()
    table.room.set_congested(ann.line, True)
    assert table.step({ann: UP}) == [None]
    table.room.set_congested(ann.line, False)
    table.wait(0.05)
    assert ticks_of([ann.frame()]) == [1]
    table.room.set_congested(ann.line, True)
    for seen in (1, 2):
        table.room.receive(ann.line, pack([STEP, seen, [0]]), table.now_ns)
        table.settle()
    assert (ann.error.code, sum(data[1] == OUTCOME for data in ann.heard)) == (Close.BAD_MESSAGE, 1)


def test_a_changed_or_cut_outcome_is_malformed_or_else_makes_a_world_that_can_be_read():
    run = tt.Run("pong")
    run.join()
    simulation = run._simulation
    outlook, encoder = Outlook(simulation, 1), ExactEncoder(simulation.schema)
    outcomes = []
    for _ in range(2):
        run.step()
        outcomes.append(pack(encoder.encode(outlook.look())))
    assert len(outcomes[1]) < len(outcomes[0]) / 2
    refused = 0
    for which, data in enumerate(outcomes):
        for place in range(len(data)):
            for byte in (b"", b"\xc0", b"\xff", b"\x90"):
                decoder = ExactDecoder(simulation.schema, {})
                try:
                    for one in (*outcomes[:which], data[:place] + byte + data[place + 1 :]):
                        tables = decoder.decode(unpack(one)).tables
                except Malformed:
                    refused += 1
                    continue
                ball = tables[simulation.schema.entities.index(Ball)]
                assert all(
                    len(column) == len(ball["id"]) and np.isfinite(column).all() for column in ball.values()
                )
    assert refused > 300
