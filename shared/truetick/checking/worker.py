"""One process of the check: python -m truetick.checking.worker TRIAL FOLDER SECONDS.

It reads the job in FOLDER, runs one trial, and leaves its findings in FOLDER/TRIAL.json. If that takes more
than SECONDS, it writes its stack to stderr and exits. No hook can write to the outside from here.
"""

import faulthandler
import json
import sys
from dataclasses import asdict
from pathlib import Path

from truetick.checking.disturbing import disturb
from truetick.checking.finding import Finding
from truetick.checking.job import Job
from truetick.checking.playing import play
from truetick.checking.predicting import predict
from truetick.checking.reach import Reach, measured_run
from truetick.checking.repeating import repeat
from truetick.checking.restoring import restore
from truetick.checking.runs import Runs
from truetick.checking.writes import WriteGuard
from truetick.loading.modules import set_search_path


def run_trial(trial: str, job: Job, reach: Reach) -> list[Finding]:
    if trial == "play":
        return list(play(job))
    runs = Runs(job)
    if trial == "process":
        # It changes nothing but the process, so its run is also the one whose lines are measured.
        with measured_run(runs, reach) as run:
            return list(repeat(runs, run, trial))
    if trial == "cpu":
        return list(repeat(runs, runs.play(), trial))
    trials = {"disturb": disturb, "restore": restore, "predict": predict}
    return list(trials[trial](runs))


def main(trial: str, folder: str, seconds_max: str) -> None:
    faulthandler.dump_traceback_later(float(seconds_max), exit=True)
    job = Job.load(Path(folder))
    set_search_path(job.search_path)
    guard = WriteGuard(job.files)
    reach = Reach()
    findings = run_trial(trial, job, reach)
    if any(finding.fails for finding in guard.findings):
        findings = []  # The game has gone on without its writes, which may be the cause of all else.
    findings += guard.findings
    for finding in findings:
        finding.play = job.play
    result = {"findings": [asdict(finding) for finding in findings], "reach": asdict(reach)}
    Path(folder, f"{trial}.json").write_text(json.dumps(result), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
