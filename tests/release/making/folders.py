"""Makes the recordings folders in tests/release/data/, with the released server. It needs redis-server.

Install a1ce39a with its `cluster` extra as transcripts.py says, and from this checkout run:

    RELEASED_VENV/bin/python -m tests.release.making.folders

The servers run in real time, so the output differs each time. A folder that exists is left as it is. The key
in each signs tokens for that folder alone, and is no secret.
"""

import json
import time
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from truetick.replay import Recording

from tests.release import wire
from tests.release.wire import BOOKMARK, COMMAND, DATA, INPUT, SAY, SNAPSHOT, WAIT_SECONDS, send

MOVING = {"everything": [32767, 1, 1, 100, 1, 0, 0, 3], "fog": [32767], "tiny": [32767]}  # An input's codes.


def make(name, game, rooms, *flags, kill=False):
    """Let two play in each room, end the server under them, and write down what a test should find."""
    folder = DATA / name
    if folder.exists():
        return
    seats = []
    with ExitStack() as stack:
        server = stack.enter_context(wire.serve(game, "--seed=5", *flags, folder=folder))
        for room in rooms:
            for player in ("ann", "bob"):
                socket = stack.enter_context(wire.dial(server.url, room))
                welcome = wire.join(socket, name=player)
                tick = wire.wait_for(socket, SNAPSHOT)[1]
                send(socket, INPUT, tick + 3, MOVING[game], tick, 40)
                send(socket, COMMAND, 1, SAY, [f"I am {player}"])
                send(socket, BOOKMARK, tick)
                seats.append({"room": room, "player": welcome["player"], "token": welcome["token"].hex()})
        time.sleep(4)  # Past the second keyframe.
        if kill:
            server.kill()
        else:
            server.terminate()
        server.wait(WAIT_SECONDS)
    recordings = {path.name: describe(path, game) for path in sorted(folder.glob("*.ttr"))}
    facts = {"game": game, "seats": seats, "recordings": recordings}
    (DATA / f"{name}.json").write_text(json.dumps(facts, indent=1) + "\n")


def describe(path, game):
    with Recording(path, wire.GAMES / f"{game}.py") as recording:
        return {
            "first_tick": recording.first_tick,
            "last_tick": recording.last_tick,
            "last_digest": recording.seek(recording.last_tick).digest.hex(),
            "marks": [" ".join(map(str, mark)) for mark in recording.marks()],
            "room": recording._reader.header.room,
            "part": recording._reader.header.part,
        }


if __name__ == "__main__":
    make("stopped", "everything", ["main", "side", "café"], "--resume", "--limit=part_seconds_max=2")
    make("killed", "fog", ["main", "side"], "--resume", kill=True)
    with TemporaryDirectory() as scratch, wire.redis(scratch) as cluster:
        make("cluster", "tiny", ["main", "side"], cluster, "--node=old", "--no-record-snapshots", kill=True)
