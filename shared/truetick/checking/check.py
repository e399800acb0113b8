"""Starts the check's processes, and puts their findings together.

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
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from truetick.checking.finding import Finding
from truetick.checking.job import Job
from truetick.errors import TruetickError
from truetick.loading.rules import load_rules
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
_SYMPTOMS = ("restore", "process", "cpu")  # Causes that show that something differs, but not which line.
_IN_WORKER = "TRUETICK_IN_CHECK"  # An environment variable.
_LOG_TAIL_BYTES = 8192

ProgressCallback = Callable[[int], object]  # It is given the number of TRIALS that are done.


@dataclass
class Report:
    """The result of a whole check: how many ticks were played, and what is worth telling the author."""

    ticks: int = 0
    findings: list[Finding] = field(default_factory=list)
    recording: Path | None = None  # It is kept only if something failed.

    @property
    def ok(self) -> bool:
        """Whether the game passed. It may still have warnings."""
        return not any(finding.fails for finding in self.findings)

    def describe(self) -> str:
        paragraphs = [finding.describe() for finding in self.findings]
        if self.recording:
            paragraphs.append(f"The run is in {self.recording}")
        return "\n\n".join(paragraphs)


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
) -> Report:
    """Play the game and run every trial. The recording of a failure is moved to the folder `record`."""
    if _IN_WORKER in os.environ:
        raise TruetickError(
            "the rules file calls check() as it loads: put that under `if __name__ == '__main__'`"
        )
    if not (0 < seconds < math.inf and players >= 0):
        raise TruetickError(f"seconds must be above 0 and players at least 0, not {seconds} and {players}")
    rules = load_rules(game)
    setup = Setup.of(rules.game, seed=seed, settings=settings)
    with tempfile.TemporaryDirectory() as folder_name:
        folder = Path(folder_name)
        path = folder / f"run{SUFFIX}"
        Job.of(rules, seed, seconds, players, dict(setup.settings), path).save(folder)
        seconds_max = TRIAL_SECONDS_MAX + TRIAL_SECONDS_PER_SECOND_PLAYED * seconds
        findings = _play_and_try(folder, seconds_max, progress)
        with Recording(path) as recording:
            report = Report(recording.last_tick, _worth_telling(findings))
        if not report.ok:
            report.recording = _keep_recording(path, record, f"check-{rules.identity.name}-seed-{seed}")
    return report


def _play_and_try(folder: Path, seconds_max: float, progress: ProgressCallback | None) -> list[Finding]:
    """Make the recording and then, unless the game crashed, run the trials on it."""
    clock = named_clock()
    began_ns = clock.now_ns()
    findings = _run_trials(("play",), folder, seconds_max, None)
    if progress:
        progress(0)
    if any(finding.fails for finding in findings):
        return findings
    play_seconds = (clock.now_ns() - began_ns) / 1e9
    if play_seconds > SLOW_PLAY_SECONDS:
        log.info(
            "playing took %.0f s, and the trials take several times as long. --seconds shortens both",
            play_seconds,
        )
    return findings + _run_trials(TRIALS, folder, seconds_max, progress)


def _run_trials(
    trials: tuple[str, ...], folder: Path, seconds_max: float, progress: ProgressCallback | None
) -> list[Finding]:
    """Run those trials side by side, and return all their findings. No process outlives the call."""
    findings = []
    with ExitStack() as stack:
        workers = {}
        for trial in trials:
            worker = subprocess.Popen(
                [sys.executable, "-P", "-m", "truetick.checking.worker", trial, folder, str(seconds_max)],
                env=os.environ | _variables_for(trial),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stack.enter_context((folder / f"{trial}.log").open("wb")),
            )
            stack.enter_context(worker)
            stack.callback(worker.kill)
            workers[trial] = worker
        for done, (trial, worker) in enumerate(workers.items(), start=1):
            if worker.wait() != 0:
                reason = _why_it_failed(folder / f"{trial}.log")
                raise TruetickError(f"the check could not finish its trial {trial!r}: {reason}")
            for fields in json.loads((folder / f"{trial}.json").read_bytes()):
                findings.append(Finding(**fields))
            if progress:
                progress(done)
    return findings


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


def _worth_telling(findings: list[Finding]) -> list[Finding]:
    """The faults and then the warnings, without those that only repeat another.

    One bad line often fails several trials, and the author needs only the finding that names it.
    """
    faults = [finding for finding in findings if finding.fails]
    warnings = [finding for finding in findings if not finding.fails]
    causes = [fault for fault in faults if fault.cause not in _SYMPTOMS]
    if any(fault.cause != "prediction" for fault in causes):
        # Whatever makes `control` unrepeatable also makes it unpredictable. So a fault of prediction is
        # news only if it has a line of its own.
        causes = [fault for fault in causes if fault.cause != "prediction" or fault.file]
    if not causes:
        causes = faults[:1]

    first_of_each: dict[object, Finding] = {}
    for finding in findings:
        first_of_each.setdefault(finding.subject, finding)
    return [finding for finding in causes + warnings if first_of_each[finding.subject] is finding]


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
