"""Runs a trial's worker, and makes a verdict of it if the game hangs or kills that process."""

import json
import re
import subprocess
import sys
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field, replace

from truetick.checking.against import Verdict
from truetick.checking.job import Job
from truetick_server.trial.rooms import OpenRoom
from truetick_server.trial.worker import Plan

DEATHS_MAX = 3  # Of workers, in one trial. Over: the other rooms are not tried, as each may take seconds.
_LINES_KEPT_MAX = 400  # Enough for faulthandler's stacks, which have at most 100 frames each.
_LINE_BYTES_MAX = 2**20
_MESSAGE_STARTS = (b'["at", ', b'["line", ', b'["verdict", ')
_FRAME = re.compile(r'\s*File "(?P<file>.*)", line (?P<line>\d+) in ')  # As faulthandler prints one.


@dataclass
class _LastWords:
    """What a worker has said since it began its latest step."""

    has_begun: bool = False  # Whether it has loaded the rules, and begun on a room.
    tick: int | None = None
    made_up: bool = False
    place: tuple[str, int] | None = None
    printed: deque[str] = field(default_factory=lambda: deque(maxlen=_LINES_KEPT_MAX))


class Trial:
    """One trial of some rules. `verdicts` blocks, and any other thread may cut it short with `stop`."""

    def __init__(self, job: Job, plan: Plan) -> None:
        self._job = job
        self._plan = plan
        self._worker: subprocess.Popen[bytes] | None = None
        self._words = _LastWords()
        self._is_stopped = False

    def stop(self) -> None:
        self._is_stopped = True
        if self._worker is not None:
            self._worker.kill()

    def verdicts(self, rooms: Sequence[OpenRoom]) -> Generator[Verdict, None, None]:
        """One for each room, in order, unless the trial is stopped. After a death, a new worker goes on."""
        left = deque(rooms)
        deaths = 0
        while left and deaths < DEATHS_MAX:
            with closing(self._run_worker(list(left), self._plan)) as verdicts:
                for verdict in verdicts:
                    left.popleft()
                    yield verdict
            if self._is_stopped:
                return
            if left:
                deaths += 1
                yield self._explain_death(left.popleft())
        for room in left:
            yield Verdict(room.name, "unjudged", f"the trial gave up after its process died {deaths} times")

    def _run_worker(self, rooms: list[OpenRoom], plan: Plan) -> Generator[Verdict, None, None]:
        self._words = _LastWords()
        orders = {"job": asdict(self._job), "plan": plan, "rooms": rooms}
        with subprocess.Popen(
            [sys.executable, "-P", "-B", "-m", "truetick_server.trial.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as worker:
            assert worker.stdin is not None
            assert worker.stdout is not None
            self._worker = worker
            try:
                with suppress(OSError), worker.stdin:  # If it has died already, its output says why.
                    worker.stdin.write(json.dumps(orders).encode())
                unjudged = len(rooms)
                while unjudged and not self._is_stopped:
                    line = worker.stdout.readline(_LINE_BYTES_MAX)
                    if not line:
                        worker.wait()  # So that its exit status is its own, and not that of our kill.
                        break
                    verdict = self._hear(line)
                    if verdict is not None:
                        unjudged -= 1
                        yield verdict
            finally:
                worker.kill()

    def _hear(self, line: bytes) -> Verdict | None:
        message = None
        if line.startswith(_MESSAGE_STARTS):
            with suppress(ValueError):  # The worker may have died half-way through the line.
                message = json.loads(line)
        match message:
            case ["at", tick, made_up]:
                self._words = _LastWords(has_begun=True, tick=tick, made_up=made_up)
            case ["line", file, number]:
                self._words.place = (file, number)
            case ["verdict", fields]:
                return Verdict(**fields)
            case _ if line.strip():
                self._words.printed.append(line.decode(errors="replace").rstrip())
        return None

    def _explain_death(self, room: OpenRoom) -> Verdict:
        assert self._worker is not None
        words = self._words
        status = self._worker.returncode
        has_hung = any(line.startswith("Timeout (") for line in words.printed)
        has_raised = status == 1 and "Traceback (most recent call last):" in words.printed
        # Whatever the game raises in a hook is caught. So this is our own bug, or the rules did not load.
        if has_raised and not has_hung:
            return Verdict(room.name, "unjudged", f"the trial itself raised {words.printed[-1]}")
        if has_hung and words.tick is not None:
            cause = f"it hung for {self._plan.tick_seconds_max:g} s"
        elif has_hung:
            cause = "it hung while loading"
        elif status < 0:
            cause = f"its process was killed by signal {-status}"
        else:
            cause = f"its process exited with status {status}"
        if not words.has_begun:
            return Verdict(room.name, "unjudged", f"{cause}, before the rules were loaded")
        verdict = Verdict(room.name, "failed", cause, words.tick, in_made_up_play=words.made_up)
        place = self._place_in_stack(words)
        if place is None and words.tick is not None and not has_hung:
            place = self._place_by_tracing(room, words.tick)
        if place is None:
            return verdict
        return replace(verdict, file=place[0], line=place[1])

    def _place_in_stack(self, words: _LastWords) -> tuple[str, int] | None:
        """The innermost line of the rules in the stack that faulthandler printed, if it printed one."""
        # It escapes what is not ASCII in a file's name.
        files = {file.encode("ascii", "backslashreplace").decode(): file for file in self._job.files}
        for line in words.printed:
            frame = _FRAME.match(line)
            if frame is not None and frame["file"] in files:
                return files[frame["file"]], int(frame["line"])
        return None

    def _place_by_tracing(self, room: OpenRoom, tick: int) -> tuple[str, int] | None:
        """A kill leaves no stack. So run the room again, and have each line of that tick announced."""
        survived = list(self._run_worker([room], self._plan._replace(traced_tick=tick)))
        if survived:
            return None
        return self._words.place
