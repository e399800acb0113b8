"""The process behind `truetick check --against`. It reads a job, and prints every open room's verdict."""

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from truetick.checking.job import Job
from truetick.cli.printing import print_error
from truetick.loading.rules import Identity
from truetick.protocol.server.limits import Limits
from truetick_server.storage.folder import Folder
from truetick_server.trial.rooms import open_rooms
from truetick_server.trial.running import Trial
from truetick_server.trial.worker import Plan

ROOM_SECONDS_MAX = 60  # Of real time. Over: a slow room is judged by the ticks that it has played.


def main() -> None:
    given = json.load(sys.stdin.buffer)
    job = Job(**given["job"])
    game = Identity(**given["game"])
    try:
        rooms = [room for room, _ in open_rooms(Folder(Path(job.recording), game.name, read_only=True))]
    except OSError as error:
        print_error(f"cannot read {error.filename}: {error.strerror}")
        sys.exit(2)
    plan = Plan(game.source, {}, ROOM_SECONDS_MAX, Limits().hook_seconds_max)
    print(json.dumps([asdict(verdict) for verdict in Trial(job, plan).verdicts(rooms)]))


with suppress(KeyboardInterrupt):  # The command that started us gets it too, and exits for it.
    main()
