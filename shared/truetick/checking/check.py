"""Starts the check's processes, and puts their findings together."""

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
from dataclasses import asdict, dataclass, field
from itertools import count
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

TRIALS = ("disturb", "restore", "predict", "process", "cpu")
TRIAL_SECONDS_MAX = 300  # And five more for each second that is played. Over: the game is taken to hang.
SLOW_PLAY_SECONDS = 5
_SYMPTOMS = ("restore", "process", "cpu")  # Worth telling only if no trial has found the line.
_NESTED = "TRUETICK_IN_CHECK"


@dataclass
class Report:
    ticks: int = 0
    findings: list[Finding] = field(default_factory=list)
    recording: Path | None = None  # Kept if something failed.

    @property
    def ok(self) -> bool:
        return not any(finding.fails for finding in self.findings)

    def describe(self) -> str:
        kept = [f"The run is in {self.recording}"] if self.recording else []
        return "\n\n".join([*(finding.describe() for finding in self.findings), *kept])


def plain_cpu() -> dict[str, str]:
    """The environment that switches off the vector and FMA paths of numpy, glibc and OpenBLAS."""
    dispatched = getattr(getattr(np, "_core")._multiarray_umath, "__cpu_dispatch__", ())  # noqa: B009
    switches = {"NPY_DISABLE_CPU_FEATURES": " ".join(dispatched)}
    if platform.machine().lower() in ("x86_64", "amd64"):
        switches |= {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4", "OPENBLAS_CORETYPE": "Nehalem"}
    return switches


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
    __tracebackhide__ = True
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
    progress: Callable[[int], object] | None = None,
) -> Report:
    if _NESTED in os.environ:
        raise TruetickError(
            "the rules file calls check() as it loads: put that under `if __name__ == '__main__'`"
        )
    if not (0 < seconds < math.inf and players >= 0):
        raise TruetickError(f"seconds must be above 0 and players at least 0, not {seconds} and {players}")
    rules = load_rules(game)
    chosen = dict(Setup.of(rules.game, seed=seed, settings=settings).settings)
    with tempfile.TemporaryDirectory() as name:
        folder, limit = Path(name), TRIAL_SECONDS_MAX + 5 * seconds
        path = folder / f"run{SUFFIX}"
        job = Job(
            **Job.place_of(rules),
            seed=seed,
            seconds=seconds,
            players=players,
            settings=chosen,
            recording=str(path),
        )
        (folder / "job.json").write_text(json.dumps(asdict(job)), encoding="utf-8")
        began_ns = (now_ns := named_clock().now_ns)()
        findings = _run_trials(("play",), folder, limit, progress)
        if not any(finding.fails for finding in findings):
            if (played := (now_ns() - began_ns) / 1e9) > SLOW_PLAY_SECONDS:
                log.info(
                    "playing took %.0f s, and the trials take several times as long. --seconds shortens both",
                    played,
                )
            findings += _run_trials(TRIALS, folder, limit, progress)
        with Recording(path) as recording:
            report = Report(recording.last_tick, _sifted(findings))
        if not report.ok:
            report.recording = _keep(path, record, f"check-{rules.identity.name}-seed-{seed}")
    return report


def _run_trials(
    trials: tuple[str, ...], folder: Path, limit: float, progress: Callable[[int], object] | None
) -> list[Finding]:
    findings = []
    with ExitStack() as stack:
        workers = {}
        for trial in trials:
            variables = {
                _NESTED: "1",
                "PYTHONHASHSEED": "2" if trial == "process" else "1",
                "OPENBLAS_NUM_THREADS": "1",
                # Or glibc hands each freed array back to the kernel, which doubles the time of a large world.
                "MALLOC_MMAP_THRESHOLD_": str(2**25),
                "MALLOC_TRIM_THRESHOLD_": str(2**26),
            }
            variables |= plain_cpu() if trial == "cpu" else {}
            workers[trial] = worker = subprocess.Popen(
                [sys.executable, "-P", "-m", "truetick.checking.worker", trial, folder, str(limit)],
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stack.enter_context((folder / f"{trial}.log").open("wb")),
            )
            stack.enter_context(worker)
            stack.callback(worker.kill)
        for done, (trial, worker) in enumerate(workers.items(), start=1):
            if worker.wait():
                raise TruetickError(
                    f"the check could not finish its trial {trial!r}: {_last_words(folder / f'{trial}.log')}"
                )
            findings += [Finding(**facts) for facts in json.loads((folder / f"{trial}.json").read_bytes())]
            if progress:
                progress(done * (trial != "play"))
    return findings


def _last_words(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 8192))
        text = file.read().decode(errors="replace")
    if "Timeout (" in text:
        return f"it ran out of time in {' '.join(text.rpartition('first):')[2].splitlines()[1:2]).strip()}"
    return text.strip().rpartition("\n")[2] or "its process died"


def _sifted(findings: list[Finding]) -> list[Finding]:
    faults = [finding for finding in findings if finding.fails]
    explained = [finding for finding in faults if finding.cause not in _SYMPTOMS]
    if any(finding.cause != "prediction" for finding in explained):
        # Whatever makes `control` unrepeatable also makes it unpredictable.
        explained = [one for one in explained if one.cause != "prediction" or one.file]
    once = {(one.cause, one.culprit, one.file, one.line): one for one in reversed(findings)}
    kept = (explained or faults[:1]) + [finding for finding in findings if not finding.fails]
    return [
        finding
        for finding in kept
        if once[finding.cause, finding.culprit, finding.file, finding.line] is finding
    ]


def _keep(path: Path, record: str | os.PathLike[str] | None, stem: str) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="truetick-") if record is None else record)
    names = (folder / f"{stem}{f'-{number}' * (number > 1)}{SUFFIX}" for number in count(1))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(path, next(name for name in names if not os.path.lexists(name))))
    except OSError:  # The findings matter more than where the file is.
        if record is None:
            raise
        return _keep(path, None, stem)
