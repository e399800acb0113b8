"""One process of the check: python -m truetick.checking.worker TRIAL FOLDER SECONDS.

It reads FOLDER/job.json, and leaves its findings in FOLDER/TRIAL.json.
"""

import faulthandler
import json
import sys
import traceback
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from truetick.checking.disturbing import disturb
from truetick.checking.finding import Finding
from truetick.checking.job import Job
from truetick.checking.players import RandomPlayers
from truetick.checking.predicting import predict
from truetick.checking.restoring import restore
from truetick.checking.runs import Runs, parting
from truetick.errors import GameCrash, game_file_test
from truetick.recording.format import Header
from truetick.recording.reader import Reader
from truetick.recording.writer import NewFile, Writer, failed_start
from truetick.replay.compare import Comparison, differences
from truetick.replay.stored import stored_moments
from truetick.rules.setup import Setup
from truetick.simulation.simulation import Simulation

_REFUSALS_WORTH_TELLING = 5
_STARTED = "2000-01-01T00:00:00+00:00"


def play(job: Job) -> Iterator[Finding]:
    rules = job.fresh_rules()
    setup = Setup.of(rules.game, seed=job.seed, settings=job.settings)
    header = Header(rules.identity, rules.schema.describe(), setup, "check", _STARTED, True)
    writer = None
    try:
        writer = Writer(job.recording, header, simulation := Simulation.start(rules, setup))
        players = RandomPlayers(simulation, job.players, job.seed)
        while simulation.tick < setup.ticks(job.seconds) and not simulation.state.ended:
            writer.advance(players.next_record(), look=setup.is_snapshot_tick(simulation.tick + 1))
        writer.close("ended")
        for kind, times in players.sent.items():
            if not players.accepted[kind] and times >= _REFUSALS_WORTH_TELLING:
                yield Finding(
                    "refused", f"all {times} of its {rules.schema.commands[kind].__name__}", fails=False
                )
    except GameCrash as crash:
        if writer is None:
            NewFile(job.recording).add(failed_start(header, crash))
        is_the_games = game_file_test()
        frames = [
            frame for frame in traceback.extract_tb(crash.error.__traceback__) if is_the_games(frame.filename)
        ]
        file, line = (frames[-1].filename, frames[-1].lineno) if frames else (None, None)
        culprit = f"{type(crash.error).__name__} in {crash.where} on tick {crash.tick or 0}"
        report = crash.report().rpartition("\n")[0]
        yield Finding("crash", culprit, file=file, line=line, tick=crash.tick or 0, traceback=report)


def again(runs: Runs, cause: str) -> Iterator[Finding]:
    """The recorded world is exact only on a keyframe, so the entity may be told from a later tick."""
    if parted := parting(runs, runs.play(), runs.recorded):
        difference = Comparison(0, 0, parted.tick, parted.fields)
        with Reader.open(runs.job.recording) as reader:
            stored = stored_moments(
                reader, reader.schema, reader.keyframe_before(parted.tick)[1], keyframes=True
            )
            exact = next(
                (moment for moment in stored if moment._counters and moment.tick >= parted.tick), None
            )
        if exact and parted.moment:
            later = differences(exact, runs.moment(exact.tick)).differences
            difference.differences = [one for one in later if one.field in parted.fields]
        finding = Finding(cause).at(difference)
        finding.values = finding.values if exact and exact.tick == parted.tick else []
        yield finding


def main(trial: str, folder: str, seconds_max: str) -> None:
    faulthandler.dump_traceback_later(float(seconds_max), exit=True)
    job = Job(**json.loads(Path(folder, "job.json").read_text(encoding="utf-8")))
    sys.path[:] = job.path
    if trial == "play":
        findings = play(job)
    elif trial in ("process", "cpu"):
        findings = again(Runs(job), trial)
    else:
        findings = {"disturb": disturb, "restore": restore, "predict": predict}[trial](Runs(job))
    Path(folder, f"{trial}.json").write_text(json.dumps(list(map(asdict, findings))), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
