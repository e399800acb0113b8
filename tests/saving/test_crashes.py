"""The seeded simulation of crashes, and single cases of it in which nothing at all may be lost."""

import itertools
import random
from collections import Counter

import pytest

from truetick.protocol.server.accounts import guest_account, profile_account
from truetick.protocol.server.requests import Pause, Resume
from truetick.protocol.server.saving import BATCH_NS, WAVE_NS, WAVES

from tests.saving.crashes import LIMITS, ModelStore, Room, play, xp_in
from tests.saving.market import Finish, Fumble, Give, Order

ANN = profile_account("a" * 32)
BOB = profile_account("b" * 32)


@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 12), marks=pytest.mark.slow)])
def test_the_total_is_conserved_and_results_go_with_their_saves_across_any_crash(seeds):
    counts = sum(map(play, seeds), Counter())
    assert all(counts[what] for what in ("results", "robbed", "caught up", "outcasts", "read again")), counts


def run(*rooms, ticks=5, store_is_up=True):
    for _ in range(ticks):
        for room in rooms:
            if room.machine:
                room.tick()
                room.write()
            for _ in range(3 if store_is_up else 0):
                room.link.serve()
                room.link.hear()


def opened(store, run_name, *accounts):
    room = Room(store, random.Random(1), run_name)
    room.open()
    for account in accounts:
        room.join(account)
        run(room)
    return room


def stored(store):
    return [xp_in(store.values[account.id]) for account in (ANN, BOB)]


def in_world(room):
    (kind,) = room.simulation.schema.entities
    return {entity.owner: entity.xp for entity in room.simulation.world.all(kind)}


@pytest.fixture
def store():
    return ModelStore()


@pytest.fixture
def room(store):
    return opened(store, "00000001", ANN, BOB)


def test_a_crash_at_the_end_of_a_long_outage_loses_nothing(store, room):
    for _ in range(5):
        room.send(room.peers()[0], Give(player=2, xp=3))
        run(room, ticks=70, store_is_up=False)
    room.machine.lost(room.peers()[1].handle, keep_seat=False)
    run(room, store_is_up=False)
    assert len(room.parts) > 2
    room.resume()
    assert (stored(store), len(store.outbox), list(store.holders)) == ([86, 114], 6, [ANN.id])
    run(room)
    assert (in_world(room), len(store.outbox)) == ({1: 86}, 6)


def test_somebody_who_joined_after_the_stamp_is_known_by_their_mark(store):
    room = opened(store, "00000001", ANN)
    room.join(BOB)
    room.link.serve()
    room.link.hear()
    run(room, store_is_up=False)
    room.send(room.peers()[1], Give(player=1, xp=9))
    run(room, store_is_up=False)
    room.resume()
    assert stored(store) == [109, 91]


def test_the_store_wins_a_resume_that_lands_before_the_stamp_and_guests_go_back_too(store, room):
    room.join(guest_account())
    run(room)
    room.disk_is_full = True
    room.send(room.peers()[2], Give(player=1, xp=40))
    run(room)
    room.resume()
    assert in_world(room) == {1: 100, 2: 100, 3: 100}
    run(room, ticks=1)
    assert in_world(room) == {1: 140, 2: 100, 3: 60}


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_a_player_whose_account_has_gone_leaves_and_bequeaths_nothing(store, room, fault):
    room.send(room.peers()[0], Give(player=2, xp=30))
    run(room, store_is_up=False)
    room.link.hold.is_alive = False
    other = opened(store, "00000002", ANN)
    if fault == "killed":
        room.resume()
    run(room, other, ticks=10)
    assert (in_world(room), in_world(other)) == ({2: 100}, {1: 100})
    assert (stored(store), store.outbox) == ([100, 100], {})


def test_an_account_that_was_away_is_not_claimed_again_before_the_stamp_has_moved(store, room):
    """Otherwise a second crash would find it ours, and save a gift from before it went."""
    room.kill()
    opened(store, "00000002", ANN).kill()
    room.resume()
    room.join(ANN)
    assert not room.link.claims
    run(room, ticks=10)
    assert list(in_world(room)) == [2, 3]


def test_a_second_connection_of_one_login_takes_its_place_even_in_a_full_room_but_not_a_closed_one(store):
    room = opened(store, "00000001", ANN, BOB, guest_account(), guest_account())
    room.join(ANN, many_seats=True)
    run(room)
    assert in_world(room) == {2: 101, 3: 100, 4: 100, 5: 99}
    room.simulation.world.open = False
    late = room.join(ANN, many_seats=True)
    run(room)
    assert (list(in_world(room)), room.machine.is_connected(late)) == ([2, 3, 4, 5], False)


def test_a_room_that_stops_before_it_has_loaded_the_store_s_values_saves_none_of_its_own(store, room):
    room.link.ledger.lost()
    room.send(room.peers()[0], Give(player=2, xp=30))
    run(room, ticks=1, store_is_up=False)
    room.simulation.world.all(room.simulation.schema.entities[0])[1].xp += 1  # With no event, so no batch.
    run(room, ticks=1, store_is_up=False)
    room.link.serve()
    room.link.hear()
    room.stop()
    run(room)
    assert (stored(store), store.outbox) == ([100, 100], {})


def test_a_command_from_the_server_waits_for_a_tick_that_can_be_saved(store):
    room = opened(store, "00000001", ANN, BOB, guest_account())
    room.kill()
    opened(store, "00000002", ANN)
    room.resume()
    room.machine.send_command(Order(giver=3, taker=2))
    run(room)
    assert (stored(store), in_world(room)) == ([100, 101], {2: 101, 3: 99})


def test_somebody_who_leaves_on_a_void_tick_can_join_again_at_once(store, room):
    room.link.hold.is_alive = False
    opened(store, "00000002", ANN)
    room.link.ledger.lost()
    room.link.serve()
    room.link.hear()
    room.machine.lost(room.peers()[1].handle, keep_seat=False)
    room.tick()
    room.join(BOB)
    run(room)
    assert in_world(room) == {3: 100}


def test_a_tick_that_raised_is_never_saved_and_the_last_tick_is(store, room):
    room.send(room.peers()[0], Fumble())
    run(room)
    assert (room.machine, stored(store)) == (None, [100, 100])
    other = opened(store, "00000002", ANN, BOB)
    other.send(other.peers()[0], Finish())
    run(other)
    assert (other.is_over, stored(store), len(store.outbox), store.holders) == (True, [99, 101], 1, {})


def test_an_outage_keeps_one_save_waiting_and_only_so_many_events(store, room):
    for _ in range(LIMITS.unsaved_events_max + 5):
        room.send(room.peers()[0], Give(player=2, xp=1))
        run(room, store_is_up=False)
    assert len(room.link.requests) == 3  # The save that was under way, all that merged behind it, and a read.
    run(room)
    kept = LIMITS.unsaved_events_max + 1
    assert (stored(store), in_world(room)) == ([100 - kept, 100 + kept], {1: 100 - kept, 2: 100 + kept})


def test_a_full_room_takes_nobody_out_of_another_and_keeps_the_seats_of_those_who_wait(store, room):
    other = opened(store, "00000002", *[guest_account() for _ in range(3)])
    other.join(ANN)
    late = [other.join(guest_account()), other.join(BOB)]
    run(other, room, ticks=10)
    assert (list(in_world(room)), in_world(other)[4]) == ([2], 99)
    assert not any(map(other.machine.is_connected, late))


def commands_that_the_room_has(room):
    """What a welcome would say. A client sends all that came after them again."""
    return {player: seat.command_number for player, seat in room.machine._roster.seats.items()}


def test_a_saved_command_that_the_recording_lacks_is_not_asked_for_again(store, room):
    room.disk_is_full = True
    room.send(room.peers()[0], Give(player=2, xp=40))
    run(room)
    for _ in range(2):  # The second recording lacks it too.
        room.resume()
        assert commands_that_the_room_has(room) == {1: 1, 2: 0}
        run(room)
        assert (stored(store), len(store.outbox)) == ([60, 140], 1)


def test_a_lost_command_is_asked_for_again_if_nothing_was_stored_after_it(store, room):
    room.disk_is_full = True
    room.send(room.peers()[0], Give(player=99, xp=40))
    run(room, ticks=70)
    assert store.rooms[room.run].tick > 50
    room.resume()
    assert commands_that_the_room_has(room) == {1: 0, 2: 0}


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_paused_room_gives_up_an_account_with_its_latest_values(store, room, is_killed):
    ann, bob = (peer.handle for peer in room.peers())
    room.send(room.peers()[0], Give(player=2, xp=30))
    run(room, ticks=1, store_is_up=False)
    room.machine.request(Pause())
    paused_tick = room.simulation.tick
    other = opened(store, "00000002")
    other.join(ANN)
    run(other, room, ticks=10)
    assert (in_world(other), room.simulation.tick) == ({1: 70}, paused_tick)
    assert (room.machine.is_connected(ann), room.machine.is_connected(bob)) == (False, True)
    if is_killed:
        room.resume()
    else:
        room.machine.request(Resume())
    run(other, room)
    assert (in_world(room), stored(store), len(store.outbox)) == ({2: 130}, [70, 130], 1)


def test_rooms_take_their_batches_in_a_few_waves_and_never_far_apart(store):
    dice = random.Random(1)
    waves = set()
    for number in range(8):
        room = opened(store, f"{number:08x}")
        room.link.ledger.history = room.link.ledger.history._replace(nonce=dice.getrandbits(63))
        room._start(room.recorder.header, room.simulation)
        room.machine.start_clock(dice.randrange(10**10))
        times = []
        while len(times) < 4:
            now_ns = room.machine.timer_ns
            run(room, ticks=1)
            if store.rooms[room.run].tick == room.simulation.tick:
                times.append(now_ns)
        assert all(later - earlier <= BATCH_NS for earlier, later in itertools.pairwise(times))
        wave, late_ns = divmod(times[-1] % BATCH_NS, BATCH_NS // WAVES)
        assert late_ns < WAVE_NS + 10**9 // room.simulation.setup.tick_rate
        waves.add(wave)
    assert len(waves) == WAVES
