"""A decoder that was written from docs/protocol.md alone agrees with our client after every message.

When they disagree, either the page or the engine is wrong. Mend the decoder only from what the page says.
"""

import ast
import functools
import re
from pathlib import Path
from unittest import mock

import msgpack
import pytest

from truetick.prediction.predictor import Predictor
from truetick.protocol import messages

from tests.protocol import decoder_games, independent_decoder
from tests.protocol.client_log import log_clients
from tests.protocol.independent_decoder import Decoder
from tests.release import transcript
from tests.release.ends import ClientEnd

SCRIPTS = {
    "arena": lambda: decoder_games.play_arena(4),
    "long arena": lambda: decoder_games.play_arena(30),
    "every field": decoder_games.play_every_field,
    "fog": decoder_games.play_fog,
}
LONG_ARENA = pytest.param("long arena", marks=pytest.mark.slow)
WATCHED_PLAYER = 2
SYNC = 5  # Where a snapshot says whether it is one.
SHOWN_CHARACTERS_MAX = 300


class Missing:
    """Stands for a key or an item that only the other side has."""

    def __repr__(self):
        return "(missing)"


def differences(theirs, ours, path):
    """Yield the path to each difference, and both values. Types count, so 1, 1.0 and True all differ."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key in ours | theirs:
            yield from differences(theirs.get(key, Missing()), ours.get(key, Missing()), (*path, key))
    elif isinstance(theirs, list | tuple) and isinstance(ours, list | tuple):
        yield from differences(dict(enumerate(theirs)), dict(enumerate(ours)), path)
    elif type(theirs) is not type(ours) or theirs != ours:
        yield path, theirs, ours


def first_difference(entries):
    """Feed the messages to a new decoder, and say where it first disagrees with our client, if it does."""
    decoder = Decoder()
    for count, (data, held) in enumerate(entries, start=1):
        decoder.feed(data)
        for name, value in held.items():
            for path, theirs, ours in differences(getattr(decoder, name), value, ()):
                where = name + "".join(f"[{key!r}]" for key in path)
                return (
                    f"message {count}, {where}: the decoder has {repr(theirs)[:SHOWN_CHARACTERS_MAX]}, "
                    f"and our client has {repr(ours)[:SHOWN_CHARACTERS_MAX]}"
                )
    return None


@functools.cache
def played(script):
    """Return the watched player's entries, from a game that today's engine plays."""
    # Prediction would take most of the time, and has no part in decoding.
    with mock.patch.object(Predictor, "is_needed", return_value=False):
        (entries,) = log_clients(SCRIPTS[script], WATCHED_PLAYER)
    return entries


@functools.cache
def transcribed(name):
    """Return each client's entries, as today's client goes through its steps of that transcript."""

    def run():
        ends = {}
        for step in transcript.read(name):
            if step.who != transcript.SERVER:
                end = ends.setdefault(step.who, ClientEnd())
                transcript.perform(end, step.ms, step.who, step.action, step.arguments)

    return log_clients(run)


def compared(entries, name):
    """Return each value of that attribute that the comparison covers."""
    return [entry.held[name] for entry in entries if name in entry.held]


def sent(entries, number):
    """Return the messages that have that number, unpacked."""
    unpacked = [msgpack.unpackb(entry.data) for entry in entries]
    return [message for message in unpacked if message[0] == number]


def events(entries, type_name):
    """Return the values of each event of that type."""
    found = []
    for batch in compared(entries, "events"):
        found += [event["values"] for event in batch if event["type"] == type_name]
    return found


def has_marks(entries, kind):
    has_starts = any(starts[kind] for starts in compared(entries, "starts"))
    has_ends = any(ends[kind] for ends in compared(entries, "ends"))
    return has_starts and has_ends


def assert_follows_the_script(entries):
    """Each game has a sync and a leap, a join, a drop and a leave, and ends with a goodbye."""
    assert {snapshot[SYNC] for snapshot in sent(entries, messages.SNAPSHOT)} == {True, False, None}
    rosters = compared(entries, "players")
    assert rosters[-1].keys() - rosters[0].keys()
    assert rosters[0].keys() - rosters[-1].keys()
    assert any(not player["connected"] for roster in rosters for player in roster.values())
    assert "closed" in entries[-1].held


@pytest.mark.parametrize("script", ["arena", LONG_ARENA])
def test_it_agrees_on_the_arena(script):
    entries = played(script)
    assert first_difference(entries) is None
    assert_follows_the_script(entries)
    assert any(hit["fatal"] for hit in events(entries, "Hit"))
    assert {"hello", "grüß dich", "where is bo?"} <= {said["text"] for said in events(entries, "Said")}
    assert entries[-1].held["refusals"]
    assert has_marks(entries, "Bullet")


def test_it_agrees_on_every_type_of_field():
    entries = played("every field")
    assert first_difference(entries) is None
    assert_follows_the_script(entries)
    types = set()
    for kind in entries[0].held["server_schema"]["entities"]:
        types |= {field["type"] for field in kind["fields"].values() if field["visible"] == "all"}
    assert types == {*independent_decoder.NUMERIC_TYPES, *independent_decoder.EXTRA_TYPES}
    heroes = entries[-1].held["entities"]["Hero"].values()
    assert [hero["owner"] for hero in heroes if "bag" in hero] == [WATCHED_PLAYER]
    assert all(has_marks(entries, kind) for kind in ("Hero", "Shot", "Comet", "Board", "Grain"))
    assert events(entries, "Bang")
    # One sort of news is for the player alone, and the other for everybody.
    assert {news["loud"] for news in events(entries, "News")} == {True, False}


def test_it_agrees_where_entities_are_hidden():
    entries = played("fog")
    assert first_difference(entries) is None
    assert_follows_the_script(entries)
    moth_counts = [len(entities["Moth"]) for entities in compared(entries, "entities")]
    assert 0 < min(moth_counts) < max(moth_counts) == decoder_games.MOTHS
    assert any(compared(entries, "born"))
    assert any(compared(entries, "died"))
    assert has_marks(entries, "Moth")
    assert has_marks(entries, "Scout")  # These have a Text, which goes in a mark's `extra`.
    assert events(entries, "Flutter")


@pytest.mark.parametrize("name", transcript.names())
def test_it_agrees_on_a_transcript(name):
    clients = transcribed(name)
    assert clients
    for entries in clients:
        assert first_difference(entries) is None


def test_the_transcripts_reach_what_the_games_do_not():
    clients = [entries for name in transcript.names() for entries in transcribed(name)]
    everything = [entry for entries in clients for entry in entries]
    assert {msgpack.unpackb(entry.data)[0] for entry in everything} == set(range(16, 24))
    assert None in compared(everything, "player")  # That is a spectator.
    assert any(len(sent(entries, messages.WELCOME)) > 1 for entries in clients)
    assert any(compared(everything, "paused"))
    assert set(compared(everything, "speed")) > {1.0}
    assert any(compared(everything, "places"))
    assert any(compared(everything, "reload_epoch"))
    (repeating,) = transcribed("reconnecting")
    assert len(sent(repeating, messages.REFUSED)) > len(repeating[-1].held["refusals"]) > 0


@pytest.mark.parametrize(
    ("owner", "name", "fault", "where"),
    [
        (independent_decoder.Table, "apply_extra", lambda *_: None, "players"),
        (independent_decoder, "BOOL_TYPES", ("Bool", "Button", "Press", "Choice"), "entities"),
        (independent_decoder.Table, "replace_slopes", lambda *_: None, "entities"),
        (independent_decoder.Table, "read_marks", lambda *_: [], "(starts|ends)"),
        (Decoder, "_lay_private_rows", lambda *_: None, "entities"),
        (Decoder, "_take_events", lambda *_: None, "events"),
    ],
)
def test_a_planted_fault_is_caught(monkeypatch, owner, name, fault, where):
    monkeypatch.setattr(owner, name, fault)
    assert re.match(rf"message \d+, {where}\[", first_difference(played("every field")))


@pytest.mark.parametrize(
    ("theirs", "ours"), [(1, 1.0), (1, True), (0.3, 0.1 + 0.2), ([1], [1, 2]), ({"a": None}, {})]
)
def test_the_comparison_is_exact(theirs, ours):
    assert list(differences(theirs, ours, ()))
    assert list(differences(ours, theirs, ()))


def test_it_imports_nothing_of_truetick():
    imported = set()
    for node in ast.walk(ast.parse(Path(independent_decoder.__file__).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module)
    assert imported == {"math", "struct", "msgpack", "zstandard"}
