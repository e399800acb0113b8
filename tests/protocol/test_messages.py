"""Each message's encoder against its decoder, and both machines against messages that were tampered with."""

import pytest

from truetick.codec.snapshot import SnapshotDecoder
from truetick.loading.rules import Identity
from truetick.packing import pack, packer
from truetick.prediction.scene import Scene
from truetick.protocol import from_client, from_server
from truetick.protocol.client.machine import ClientMachine
from truetick.protocol.server.admission import Admission
from truetick.protocol.server.machine import RoomMachine
from truetick.simulation.input_queue import InputQueue

from tests.games import Churn, Say, simulate
from tests.protocol import fuzz

CLIENTS = [
    from_client.HelloMessage("ann", "00ff", 3, b"token", 7),
    from_client.InputMessage(7, (1, 0), 5, 32),
    from_client.CommandMessage(1, 2, ("hi",)),
    from_client.SeenMessage(9),
    from_client.BookmarkMessage(8),
    from_client.FramesMessage(7, 5, 2, b"abc"),
    from_client.StepMessage(7, (1, 0)),
]
SERVERS = [
    from_server.WelcomeMessage(Identity("pong", True, "ab"), {}, {"side": 3}, 60, 20, 1, "den", b"token"),
    from_server.RefusedMessage(4, "no"),
    from_server.MismatchMessage("pong", {"input": ()}),
    from_server.ByeMessage(4003, "kicked"),
    from_server.PaceMessage(5, 1, 0.5, True),
    from_server.ReloadMessage(2),
    from_server.PlacesMessage("?node=a"),
    from_server.OutcomeMessage((7, (), None, (), False, (), ())),
]


def test_each_of_the_clients_messages_decodes_to_what_was_encoded():
    arrays = [from_client.unpack_message(message.encode(), 4096) for message in CLIENTS]
    assert [from_client.DECODERS[items[0]](items) for items in arrays] == CLIENTS
    assert [items[0] for items in arrays] == list(from_client.DECODERS)


def test_each_of_the_servers_messages_decodes_to_what_was_encoded():
    assert [from_server.decode_message(message.encode()) for message in SERVERS] == SERVERS
    assert len(SERVERS) + 1 == len(from_server.DECODERS)  # The snapshot is below.


@pytest.mark.parametrize("rows", [None, ((0, 1, 2.5),)])
def test_a_snapshot_that_is_encoded_in_pieces_is_one_message(rows):
    around = from_server.SnapshotMessage.encode_around_section(packer(), 9, 1, 250, [(4, 6)], True, ["a"])
    trailer = from_server.Trailer.encode(packer(), rows and pack(rows), ["b"], True, 8, -30, 2)
    assert from_server.decode_message(pack(b"section").join(around) + trailer) == from_server.SnapshotMessage(
        9, 1, 250, [(4, 6)], True, (b"section",), ("a",), from_server.Trailer(rows, ("b",), True, 8, -30, 2)
    )


def test_messages_that_were_tampered_with_hurt_neither_end():
    assert {fuzz.try_room(seed) for seed in range(40)} == {"kept", "closed"}
    assert {fuzz.try_client(seed) for seed in range(120)} >= {"ProtocolError", "Disconnected"}


def test_a_change_of_pace_on_a_far_tick_cannot_make_a_client_predict_for_ever():
    rules, _, messages = fuzz.conversation(fuzz.Crowded)
    client = ClientMachine(rules, 0)
    client.opened(0, "a server")
    for data in [*messages[:3], from_server.PaceMessage(10**12, 0, 2.0, False).encode()]:
        client.receive(data, 0)
    client.frame(0, client.send)
    assert (
        client._session.frames.predictor._run.tick
        <= client._session.newest.tick + fuzz.RATES["tick_rate"] + 2
    )


def test_a_far_tick_cannot_overflow_a_predicted_timer():
    assert fuzz.try_client(172) == "Disconnected"


def planted(error):
    def bug(*arguments, **keywords):
        raise error("a bug of our own")

    return bug


@pytest.mark.parametrize("error", [AttributeError, TypeError, KeyError, ValueError])
@pytest.mark.parametrize("place", [(SnapshotDecoder, "decode"), (Scene, "add"), (Scene, "__init__")])
def test_a_bug_in_the_client_is_never_blamed_on_the_server(place, error, monkeypatch):
    messages = fuzz.conversation(Churn).from_server
    client = ClientMachine(None, 0)
    client.opened(0, "a server")
    monkeypatch.setattr(*place, planted(error))
    with pytest.raises(error, match="a bug of our own"):
        [client.receive(data, 0) for data in messages]


@pytest.mark.parametrize("error", [AttributeError, TypeError, KeyError, ValueError])
@pytest.mark.parametrize("place", [(InputQueue, "add"), (Say, "_from_plain")])
def test_a_bug_in_the_room_is_never_blamed_on_the_client(place, error, monkeypatch):
    hello, *messages = fuzz.conversation(Churn).from_client
    room = RoomMachine(simulate(Churn, **fuzz.RATES), 0)
    room.connect("ann", Admission())
    room.receive("ann", hello, 0)
    for _ in range(20):
        room.handle_timer(room.timer_ns)
    monkeypatch.setattr(*place, planted(error))
    with pytest.raises(error, match="a bug of our own"):
        [room.receive("ann", data, 0) for data in messages]
