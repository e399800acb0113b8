"""Runs a whole check: each play of the game, and then the trials on it.

Each trial has a process of its own, because trials patch Python, need their own environment variables, and
may hang. They talk through files in a temporary folder: job.json goes in, and TRIAL.json comes out.
"""

import json
import logging
import math
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from truetick.checking.bots import may_have_a_bot
from truetick.checking.finding import Finding
from truetick.checking.job import Job
from truetick.checking.reach import Reach
from truetick.checking.recorded import choose_start
from truetick.checking.report import Played, Report
from truetick.errors import TruetickError
from truetick.loading.rules import Rules, load_rules
from truetick.recording.format import SUFFIX
from truetick.recording.rerun import GameSource
from truetick.replay import Recording
from truetick.rules.setup import Setup
from truetick.timing.clocks import named_clock

log = logging.getLogger("truetick")

TRIALS = ("disturb", "restore", "predict", "process", "cpu")  # These run side by side, after "play".
TRIAL_SECONDS_MAX = 300  # Over: the game is taken to hang.
TRIAL_SECONDS_PER_SECOND_PLAYED = 5  # Added to that limit.
SLOW_PLAY_SECONDS = 5  # If playing takes longer, the user is told to expect a wait.
_IN_WORKER = "TRUETICK_IN_CHECK"  # An environment variable.
_LOG_TAIL_BYTES = 8192

ProgressCallback = Callable[[float], object]  # It is given the share of the trials that are done.


def check(
    game: GameSource,
    *,
    seed: int = 0,
    seconds: float = 60,
    players: int = 4,
    settings: Mapping[str, object] | None = None,
    record: str | os.PathLike[str] | None = None,
) -> None:
    """`truetick check` for a test: raises AssertionError with the report, if the game fails it.

    A failing run is left in the folder `record`, or else in a temporary one.
    """
    __tracebackhide__ = True  # pytest then shows the author's test, and not this function.
    report = run_check(game, seed, seconds, players, settings or {}, record)
    if not report.ok:
        raise AssertionError(f"the game fails truetick check\n\n{report.describe()}")


def run_check(
    game: GameSource,
    seed: int,
    seconds: float,
    players: int,
    settings: Mapping[str, object],
    record: str | os.PathLike[str] | None,
    progress: ProgressCallback | None = None,
    *,
    with_bot: bool = True,
    source: str | os.PathLike[str] | None = None,
) -> Report:
    """Play the game and run every trial. The recording of a failure is moved to the folder `record`.

    If `source` names a recording, then its last `seconds` are the only play.
    """
    if _IN_WORKER in os.environ:
        raise TruetickError(
            "the rules file calls check() as it loads: put that under `if __name__ == '__main__'`"
        )
    if not (0 < seconds < math.inf and players >= 0):
        raise TruetickError(f"seconds must be above 0 and players at least 0, not {seconds} and {players}")
    rules = load_rules(game)
    setup = Setup.of(rules.game, seed=seed, settings=settings)
    with tempfile.TemporaryDirectory() as folder:
        job = Job.of(rules, seed, seconds, players, dict(setup.settings), Path(folder))
        jobs = [job]
        if source is not None:
            file, offset = choose_start(source, rules, seconds)
            jobs = [replace(job, play="recording", source=file, source_offset=offset)]
        elif with_bot and players > 0 and may_have_a_bot(rules):
            jobs.append(replace(job, play="bot"))
        plays = [_Play(job, Path(folder, job.play)) for job in jobs]
        _play_and_try(plays, progress)
        return _report(plays, rules, record)


class _Play:
    """One play of the game: the folder in which its processes work, and what they have found."""

    def __init__(self, job: Job, folder: Path) -> None:
        self.folder = folder
        self.recording = folder / f"run{SUFFIX}"
        self.job = replace(job, recording=str(self.recording))
        self.findings: list[Finding] = []
        self.reach: Reach | None = None  # It is known once the trials have run.
        folder.mkdir()
        self.job.save(folder)

    @property
    def has_failed(self) -> bool:
        return any(finding.fails for finding in self.findings)

    def start(self, trial: str, stack: ExitStack) -> subprocess.Popen[bytes]:
        """Start a trial's process, which is killed when `stack` closes."""
        seconds_max = TRIAL_SECONDS_MAX + TRIAL_SECONDS_PER_SECOND_PLAYED * self.job.seconds
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "truetick.checking.worker", trial, self.folder, str(seconds_max)],
            env=os.environ | _variables_for(trial),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stack.enter_context((self.folder / f"{trial}.log").open("wb")),
        )
        stack.enter_context(worker)
        stack.callback(worker.kill)
        return worker

    def finish(self, trial: str, worker: subprocess.Popen[bytes]) -> None:
        """Wait for that process, and take in what it found. Raises TruetickError if it did not finish."""
        result_path = self.folder / f"{trial}.json"
        if worker.wait() != 0 or not result_path.exists():  # A game may end the process with the status 0.
            reason = _why_it_failed(self.folder / f"{trial}.log")
            raise TruetickError(f"the check could not finish its trial {trial!r}: {reason}")
        result = json.loads(result_path.read_bytes())
        self.findings += [Finding(**fields) for fields in result["findings"]]
        if trial == "process":
            self.reach = Reach(**result["reach"])


def _play_and_try(plays: Sequence[_Play], progress: ProgressCallback | None) -> None:
    """Make the recordings and then, unless a play has failed already, run the trials on them."""
    clock = named_clock()
    began_ns = clock.now_ns()
    _run_trials(("play",), plays, None)
    if progress:
        progress(0)
    if any(play.has_failed for play in plays):
        return
    play_seconds = (clock.now_ns() - began_ns) / 1e9
    if play_seconds > SLOW_PLAY_SECONDS:
        log.info(
            "playing took %.0f s, and the trials take several times as long. --seconds shortens both",
            play_seconds,
        )
    _run_trials(TRIALS, [play for play in plays if play.recording.exists()], progress)


def _run_trials(trials: Sequence[str], plays: Sequence[_Play], progress: ProgressCallback | None) -> None:
    """Run those trials of those plays side by side. No process outlives the call."""
    with ExitStack() as stack:
        started = [(play, trial, play.start(trial, stack)) for play in plays for trial in trials]
        for done, (play, trial, worker) in enumerate(started, start=1):
            play.finish(trial, worker)
            if progress:
                progress(done / len(started))


def _report(plays: Sequence[_Play], rules: Rules, record: str | os.PathLike[str] | None) -> Report:
    report = Report()
    for play in plays:
        if play.recording.exists():
            with Recording(play.recording) as recording:
                report.plays.append(Played(play.job.play, recording.first_tick, recording.last_tick))
    failed = next((play for play in plays if play.has_failed), None)
    if failed is None:
        report.add_findings([finding for play in plays for finding in play.findings])
        report.add_reach([play.reach for play in plays if play.reach is not None])
        return report
    # Only one play's findings are told, so that their ticks are those of the recording that is kept.
    report.add_findings(failed.findings)
    would_write_again = any(finding.cause == "write" for finding in report.findings)
    if not would_write_again:
        how = "from-recording" if failed.job.play == "recording" else f"seed-{failed.job.seed}"
        report.recording = _keep_recording(failed.recording, record, f"check-{rules.identity.name}-{how}")
    return report


def _variables_for(trial: str) -> dict[str, str]:
    """The environment variables of a trial's process. They are the same for all but two."""
    variables = {
        _IN_WORKER: "1",
        "PYTHONHASHSEED": "1",
        "OPENBLAS_NUM_THREADS": "1",
        # These stop glibc from handing each freed array back to the kernel, which halves a large run's time.
        "MALLOC_MMAP_THRESHOLD_": str(2**25),
        "MALLOC_TRIM_THRESHOLD_": str(2**26),
    }
    if trial == "process":
        variables["PYTHONHASHSEED"] = "2"
    elif trial == "cpu":
        variables |= plain_cpu()
    return variables


def plain_cpu() -> dict[str, str]:
    """The environment that switches off the vector and FMA paths of numpy, glibc and OpenBLAS."""
    numpy_internals = getattr(np, "_core")._multiarray_umath  # noqa: B009
    optional_features = getattr(numpy_internals, "__cpu_dispatch__", ())
    switches = {"NPY_DISABLE_CPU_FEATURES": " ".join(optional_features)}
    if platform.machine().lower() in ("x86_64", "amd64"):
        switches["GLIBC_TUNABLES"] = "glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4"
        switches["OPENBLAS_CORETYPE"] = "Nehalem"
    return switches


def _why_it_failed(log_path: Path) -> str:
    """One line on why a worker failed, from the end of what it wrote to stderr."""
    with log_path.open("rb") as file:
        file.seek(max(0, log_path.stat().st_size - _LOG_TAIL_BYTES))
        text = file.read().decode(errors="replace")
    if "Timeout (" in text:
        # faulthandler lists the stack under a heading that ends "(most recent call first):".
        lines = text.rpartition("first):")[2].splitlines()
        innermost_call = lines[1].strip() if len(lines) > 1 else ""
        return f"it ran out of time in {innermost_call}"
    last_line = text.strip().rpartition("\n")[2]
    return last_line or "its process died"


def _keep_recording(path: Path, record: str | os.PathLike[str] | None, stem: str) -> Path:
    """Move the recording to the folder `record`, or else to a temporary one. Return where it is."""
    if record is not None:
        try:
            return _move_into(Path(record), path, stem)
        except OSError:
            pass  # The findings matter more than where the file is.
    return _move_into(Path(tempfile.mkdtemp(prefix="truetick-")), path, stem)


def _move_into(folder: Path, path: Path, stem: str) -> Path:
    """Move a recording into a folder. Its name gets a number if need be, so that it replaces nothing."""
    folder.mkdir(parents=True, exist_ok=True)
    destination = folder / f"{stem}{SUFFIX}"
    number = 1
    while os.path.lexists(destination):
        number += 1
        destination = folder / f"{stem}-{number}{SUFFIX}"
    return Path(shutil.move(path, destination))
