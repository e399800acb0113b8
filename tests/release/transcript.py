"""Reads and writes transcripts: what each end of a conversation was given, and what it gave back.

A line is one step: the time in milliseconds, who, an action, and its arguments. An argument is bytes in hex
after `0x`, or else JSON. A line with `>` is a result of the step above it. `server` is one room, and any
other name is a client. To the server, `ann.2` is ann's second connection.

An end has a method for each action, which takes the time in nanoseconds and then the arguments. Afterwards
its `results()` gives what came of it. This file uses only the public API, so that it runs under any release.
"""

import enum
import importlib
import json
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import truetick as tt

FOLDER = Path(__file__).with_name("transcripts")
SERVER = "server"
KEY = b"a fixed key, for signing tokens"
ROOM = "lobby"
NS_PER_MS = 1_000_000


@dataclass
class TranscriptStep:
    """One thing that an end is given. Each of its results is a list: an action, and then its arguments."""

    ms: int
    who: str
    action: str
    arguments: list
    results: list = field(default_factory=list)

    def lines(self):
        yield _line(self.ms, self.who, " ", self.action, self.arguments)
        for action, *arguments in self.results:
            yield _line(self.ms, self.who, ">", action, arguments)

    def __str__(self):
        return "\n".join(self.lines())


def _line(ms, who, mark, action, arguments):
    return " ".join([f"{ms:5} {who:6} {mark} {action}", *map(_word, arguments)])


def _word(argument):
    if isinstance(argument, bytes):
        return f"0x{argument.hex()}"
    return json.dumps(argument, separators=(",", ":"))


def _arguments(text):
    arguments = []
    while text := text.strip():
        if text.startswith("0x"):
            word, _, text = text.partition(" ")
            arguments.append(bytes.fromhex(word[2:]))
        else:
            value, end = json.JSONDecoder().raw_decode(text)
            arguments.append(value)
            text = text[end:]
    return arguments


def names():
    return sorted(path.stem for path in FOLDER.glob("*.txt"))


def read(name):
    steps = []
    for line in (FOLDER / f"{name}.txt").read_text().splitlines():
        if line.startswith("#"):
            continue
        ms, who, rest = line.split(maxsplit=2)
        action, _, arguments = rest.removeprefix("> ").partition(" ")
        if rest.startswith(">"):
            steps[-1].results.append([action, *_arguments(arguments)])
        else:
            steps.append(TranscriptStep(int(ms), who, action, _arguments(arguments)))
    return steps


def write(name, comment, steps):
    (FOLDER / f"{name}.txt").write_text("\n".join([f"# {comment}", *map(str, steps), ""]))


def perform(end, ms, who, action, arguments):
    """Give that to the end, and return it as a step with its results."""
    getattr(end, action)(ms * NS_PER_MS, *arguments)
    return TranscriptStep(ms, who, action, list(arguments), [list(result) for result in end.results()])


def game_module(game):
    """The importable name of one of the games in this folder."""
    return f"tests.release.games.{game}"


def make_message(game, kind, values):
    """An input or a command of that game. A `team` is given by its name."""
    module = importlib.import_module(game_module(game))
    if "team" in values:
        values = values | {"team": module.Team[values["team"]]}
    return getattr(module, kind)(**values)


def frame_results(frame):
    """What a frame shows. To keep transcripts short the world is a checksum, and `look` spells it out."""
    checksum = zlib.crc32(json.dumps(world_results(frame)).encode())
    shown = {"time": _plain(frame.time), "world": f"{checksum:08x}"}
    if frame.speed != 1:
        shown["speed"] = frame.speed
    if not frame.connected:
        shown["connected"] = False
    if frame.events_lost:
        shown["events_lost"] = True
    for change in ("spawned", "despawned", "entered", "left"):
        ids = [entity.id for kind in frame.world.kinds for entity in getattr(frame, change)(kind)]
        if ids:
            shown[change] = ids
    results = [["draws", shown]]
    for event in frame.events:
        results.append(["event", type(event).__name__, _plain(vars(event))])
    for command, reason in frame.refusals:
        results.append(["refused", type(command).__name__, _plain(vars(command)), reason])
    return results


def world_results(frame):
    """Who is playing, and every value of every entity that this client may read."""
    world = frame.world
    players = [[number, player.name, player.connected] for number, player in world.players.items()]
    results = [["sees", {"player": frame.player, "players": players, "settings": dict(frame.settings)}]]
    for kind in world.kinds:
        for entity in world[kind]:
            results.append(["entity", kind.__name__, _readable_values(entity)])
    return results


def _readable_values(entity):
    values = {"id": entity.id}
    for name, member in sorted(vars(type(entity)).items()):
        if isinstance(member, property):  # That is how an entity's class holds a field.
            try:
                values[name] = _plain(getattr(entity, name))
            except tt.GameError:  # It is hidden from this client.
                continue
    return values


def _plain(value):
    """The value as JSON would give it back."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, bytes):
        return repr(value)
    if isinstance(value, float):
        return round(value, 6)
    return value
