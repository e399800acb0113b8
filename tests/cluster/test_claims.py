"""The fence on the shared volume, with no Redis and no processes."""

import json
from dataclasses import replace

import pytest

from truetick.errors import TruetickError
from truetick.packing import compressor
from truetick.protocol.server.machine import RoomMachine
from truetick.recording.format import Header
from truetick.recording.reader import Reader
from truetick.recording.recorder import Recorder
from truetick.recording.resume import resume
from truetick_client.transport.address import Target
from truetick_server.storage.claims import Claims
from truetick_server.storage.folder import Folder
from truetick_server.storage.recording_files import RecordingFiles
from truetick_server.storage.retention import Retention, prune

from tests.games import simulate


@pytest.fixture
def folder(tmp_path):
    yield (shared := Folder(tmp_path, "pong", shared=True))
    shared.close()


class Owner:
    def __init__(self, folder, claim, simulation, header):
        self.next_header = None
        header = replace(header, epoch=claim.epoch)
        self.recorder = Recorder(header, simulation, next_header=lambda: self.next_header)
        self.room = RoomMachine(simulation, 0, recorder=self.recorder)
        self.files = RecordingFiles(folder, self.recorder, claim)

    def play(self, ticks):
        for _ in range(ticks):
            self.room.handle_timer(self.room.timer_ns)
        self.files.write_queued(compressor())


def two_owners(folder):
    """The second has taken the room over on tick 30."""
    claims, simulation = Claims(folder), simulate("pong")
    rules, first_claim = simulation.rules, claims.take("den", create=True)
    header = Header(
        rules.identity,
        rules.schema.describe(),
        simulation.setup,
        "den",
        "2020-01-01T00:00:00",
        True,
        run="0" * 8,
    )
    first = Owner(folder, first_claim, simulation, header)
    first.play(30)
    claim = claims.take("den", create=False)
    with Reader.open(folder.named_by(claim.pointer)) as reader:
        resumed = resume(reader, rules, {}, tick_rate=None, snapshot_rate=None)
    second = Owner(folder, claim, resumed.simulation, resumed.header)
    second.play(30)
    return first, second


def test_an_owner_who_has_lost_a_room_can_neither_write_nor_end_it(folder):
    first, second = two_owners(folder)
    before = first.files.path.read_bytes()
    first.play(30)
    first.files.finish()
    claim = Claims(folder).find("den")
    assert (first.files.is_lost, first.files.path.read_bytes()) == (True, before)
    assert (claim.epoch, folder.named_by(claim.pointer), Claims(folder).rooms()) == (
        2,
        second.files.path,
        ["den"],
    )
    second.files.resumable = True
    second.files.finish()
    prune(folder, Retention(size_bytes=1))
    assert list(folder.path.glob("*.ttr")) == [second.files.path]
    claim.give_up()
    assert (Claims(folder).take("den", create=False), list(folder.claims_path.iterdir())) == (None, [])


def test_what_was_on_its_way_to_the_disk_when_the_room_was_lost_does_not_count(folder, call, monkeypatch):
    first, second = two_owners(folder)
    monkeypatch.setattr(first.files._claim, "is_lost", lambda: False)  # It was frozen just after looking.
    first.next_header = replace(first.recorder.header, part=2)
    first.play(200)
    for owner in (first, second):
        owner.files.finish()
    assert call("verify", ".", "--all")[0] == 0
    parts = json.loads(call("info", ".", "--all", "--json")[1])["recordings"]
    assert ["replaces the ticks after 30" in part["ending"] for part in parts] == [True, False]
    assert json.loads(call("info", ".", "--json")[1])["last_tick"] == 60


@pytest.mark.parametrize(
    ("url", "place", "wanted"),
    [
        ("wss://a/pong/rooms/den?spectate&node=x", "?node=y", "wss://a/pong/rooms/den?spectate&node=y"),
        ("ws://a:1/any", "wss://b:2?node=y", "wss://b:2/any?node=y"),
    ],
)
def test_a_client_that_is_sent_on_asks_the_same_there_and_keeps_its_tls(url, place, wanted):
    assert Target(url).sent_to(place).url == wanted
    with pytest.raises(TruetickError, match="no TLS"):
        Target(wanted).sent_to("ws://c?node=z")


@pytest.mark.parametrize("shared", [False, True])
def test_only_a_server_that_stands_alone_is_advised_not_to_record(tmp_path, shared):
    (tmp_path / "taken").write_text("a file")
    with pytest.raises(TruetickError, match="it is not a folder") as refused:
        Folder(tmp_path / "taken", "pong", shared=shared)
    assert ("--no-record" in str(refused.value)) != shared


@pytest.mark.parametrize("asked", ["rooms", "latest_part"])
def test_a_room_does_not_vanish_for_a_reader_as_another_node_takes_it(asked, folder, tmp_path, monkeypatch):
    reader, taker = Claims(folder), Claims(folder)
    taker.take("den", create=True).remember(tmp_path / "part.ttr")

    def find_and_lose(home):
        monkeypatch.undo()
        claim = reader._claim_in(home)
        taker.take("den", create=False)
        return claim

    monkeypatch.setattr(reader, "_claim_in", find_and_lose)
    if asked == "rooms":
        assert reader.rooms() == ["den"]
    else:
        assert reader.latest_part("den") == tmp_path / "part.ttr"
    assert taker.find("den").epoch == 2
