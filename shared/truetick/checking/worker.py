"""One process of the check: python -m truetick.checking.worker TRIAL FOLDER SECONDS.

It reads the job in FOLDER, runs one trial, and leaves its findings in FOLDER/TRIAL.json. If that takes more
than SECONDS, it writes its stack to stderr and exits.
"""

import faulthandler
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from truetick.checking.disturbing import disturb
from truetick.checking.finding import Finding
from truetick.checking.job import Job
from truetick.checking.playing import play
from truetick.checking.predicting import predict
from truetick.checking.repeating import repeat
from truetick.checking.restoring import restore
from truetick.checking.runs import Runs
from truetick.loading.modules import set_search_path


def run_trial(trial: str, job: Job) -> Iterator[Finding]:
    if trial == "play":
        return play(job)
    runs = Runs(job)
    if trial in ("process", "cpu"):
        return repeat(runs, trial)
    trials = {"disturb": disturb, "restore": restore, "predict": predict}
    return trials[trial](runs)


def main(trial: str, folder: str, seconds_max: str) -> None:
    faulthandler.dump_traceback_later(float(seconds_max), exit=True)
    job = Job.load(Path(folder))
    set_search_path(job.search_path)
    findings = [asdict(finding) for finding in run_trial(trial, job)]
    Path(folder, f"{trial}.json").write_text(json.dumps(findings), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
