"""Today's server and client say, byte for byte, what the released ones said, and understand it alike."""

import msgpack
import pytest
import zstandard

from tests.release import transcript
from tests.release.ends import ClientEnd, ServerEnd
from tests.release.transcript import SERVER

RELEASED_ZSTD = (1, 6, 0)  # The version of the C library that compressed the transcripts' sections.
SNAPSHOT = 17
RELEASED_KEYS = {
    0: {"name", "schema", "epoch", "token", "seen"},
    16: {
        *("game", "schema", "settings", "tick_rate", "snapshot_rate", "player", "room", "token"),
        *("returning", "commands", "message_bytes_max", "process", "hides", "reloads"),
    },
}
# What the release got wrong in a frame, by transcript, client and time.
CORRECTED_FRAMES = {
    ("hiding", "ann", 1320): {"left": [7]},  # It told a view nothing of what went during a reconnection.
}
RAW = b"\x00"
COMPRESSED = b"\x01"
CLOSE_CODES = {1000, 1001, 1008, 1011, 1012, *range(4000, 4008)}  # 1009 exists only on a socket.


def sections_of(data):
    message = msgpack.unpackb(data)
    return message[6] if message[0] == SNAPSHOT else []


def uncompressed(data):
    """The server's message with its sections raw, and every other byte as it was."""
    for section in sections_of(data):
        if section.startswith(COMPRESSED):
            raw = RAW + zstandard.decompress(section[1:])
            data = data.replace(msgpack.packb(section), msgpack.packb(raw))
    return data


def without_new_keys(data):
    """A hello or a welcome may gain keys, since the release ignores those that it does not know."""
    message = msgpack.unpackb(data)
    known = RELEASED_KEYS.get(message[0])
    if known is None or message[-1].keys() <= known:
        return data
    return msgpack.packb([*message[:-1], {key: value for key, value in message[-1].items() if key in known}])


def comparable(step):
    """Another version of zstd may compress the same section differently, which no client can tell."""
    for result in step.results:
        if result[0] == "sends":
            result[-1] = without_new_keys(result[-1])
    if step.who == SERVER and zstandard.ZSTD_VERSION != RELEASED_ZSTD:
        for result in step.results:
            if result[0] == "sends":
                result[-1] = uncompressed(result[-1])
    return str(step)


def assert_repeats(end, who, steps):
    for then in steps:
        if then.who == who:
            now = transcript.perform(end, then.ms, who, then.action, then.arguments)
            assert comparable(now) == comparable(then)


@pytest.mark.parametrize("name", transcript.names())
def test_the_server_repeats_the_release(name):
    assert_repeats(ServerEnd(), SERVER, transcript.read(name))


@pytest.mark.parametrize("name", transcript.names())
def test_each_client_repeats_the_release(name):
    steps = transcript.read(name)
    for step in steps:
        if step.action == "frame" and (name, step.who, step.ms) in CORRECTED_FRAMES:
            step.results[0][1] |= CORRECTED_FRAMES[name, step.who, step.ms]
    for who in sorted({step.who for step in steps} - {SERVER}):
        assert_repeats(ClientEnd(), who, steps)


def recorded(action, *, by_server):
    """The arguments of each such result, in all the transcripts."""
    found = []
    for name in transcript.names():
        for step in transcript.read(name):
            if (step.who == SERVER) == by_server:
                found += [result[1:] for result in step.results if result[0] == action]
    return found


def test_the_transcripts_hold_every_message_and_close_code():
    assert {msgpack.unpackb(data)[0] for (data,) in recorded("sends", by_server=False)} == set(range(5))
    assert {msgpack.unpackb(data)[0] for _, data in recorded("sends", by_server=True)} == set(range(16, 24))
    assert {code for _, code, _ in recorded("closes", by_server=True)} == CLOSE_CODES
    assert {code for code, _, _ in recorded("ends", by_server=False)} == CLOSE_CODES


def test_the_transcripts_use_every_part_of_a_snapshot():
    """A value that is always empty or zero could change places with another, and nobody would notice."""
    sent = [data for _, data in recorded("sends", by_server=True) if sections_of(data)]
    snapshots = [msgpack.unpackb(data) for data in sent]
    assert all(any(values) for values in zip(*snapshots, strict=True))
    assert all(any(values) for values in zip(*(snapshot[-1] for snapshot in snapshots), strict=True))
    assert {sections_of(data)[0][:1] for data in sent} == {RAW, COMPRESSED}
    tables = [table for data in sent for table in msgpack.unpackb(sections_of(uncompressed(data))[0][1:])]
    parts = {part for index, table in tables if index >= 0 for part in table}
    assert parts == {"gone", "new", "miss", "extra", "starts", "ends", "slope"}
    seen_spawns_and_despawns = [table for index, table in tables if index == -1]
    assert all(any(ids) for ids in zip(*seen_spawns_and_despawns, strict=True))
    assert seen_spawns_and_despawns


def test_the_transcripts_hold_under_another_version_of_zstd(monkeypatch):
    real = zstandard.ZstdCompressor
    monkeypatch.setattr(zstandard, "ZstdCompressor", lambda level: real(level=19, write_checksum=True))
    monkeypatch.setattr(zstandard, "ZSTD_VERSION", (9, 9, 9))
    assert_repeats(ServerEnd(), SERVER, transcript.read("playing"))


def test_a_key_may_be_added_to_a_hello_but_none_may_be_changed():
    released = msgpack.packb([0, 1, {"name": "ann"}])
    assert without_new_keys(msgpack.packb([0, 1, {"name": "ann", "waves": True}])) == released
    assert without_new_keys(msgpack.packb([0, 1, {"called": "ann"}])) != released
