"""The process in which rooms are tried. It reads its orders as JSON, and prints a line of JSON at each step.

    ["at", TICK, MADE_UP]    It is about to run that tick, or to load a world if TICK is null.
    ["line", FILE, LINE]     It is about to run that line of the rules. Only for the tick in `traced_tick`.
    ["verdict", {...}]       It has finished with the next room.

If a step takes too long, or crashes Python, `faulthandler` prints the stack and ends the process. That needs
no help from the interpreter, so it works in native code too.
"""

import faulthandler
import json
import os
import sys
from dataclasses import asdict
from types import FrameType
from typing import Any, NamedTuple

from truetick.checking.job import Job
from truetick.errors import TruetickError
from truetick.loading.modules import set_search_path
from truetick_server.recipe import Recipe
from truetick_server.trial.playing import RoomTrial
from truetick_server.trial.rooms import OpenRoom

LOAD_SECONDS_MAX = 60  # To import the rules, or to load a world and perhaps run `start`. Over: it has hung.


class Plan(NamedTuple):
    """What a trial needs to know, besides the check's `Job`."""

    source: str  # The digest of the rules that are to be tried.
    rates: dict[str, Any]  # As `Recipe.rates` gives them.
    room_seconds_max: float  # Of real time. Over: the room is judged by the ticks that it has played.
    tick_seconds_max: float  # Over: it has hung.
    traced_tick: int | None = None


class _Reporter:
    """Keeps the process that started us told of where we are, in case we can tell it nothing later."""

    def __init__(self, plan: Plan, files: list[str]) -> None:
        self._plan = plan
        self._files = files
        self._output = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1, encoding="utf-8")
        # What the game prints must not be taken for our lines.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.stdout = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115  It stays open until we exit.
        faulthandler.enable(self._output, all_threads=False)
        self._allow(LOAD_SECONDS_MAX)

    def _allow(self, seconds: float) -> None:
        faulthandler.dump_traceback_later(seconds, file=self._output, exit=True)

    def say(self, *message: object) -> None:
        # The first newline ends any line that the game has left unfinished on stderr.
        self._output.write(f"\n{json.dumps(message)}\n")

    def announce(self, tick: int | None, made_up: bool) -> None:
        self._allow(LOAD_SECONDS_MAX if tick is None else self._plan.tick_seconds_max)
        self.say("at", tick, made_up)
        if self._plan.traced_tick is not None:
            sys.settrace(self._trace if tick == self._plan.traced_tick else None)

    def _trace(self, frame: FrameType, event: str, _: object) -> Any:
        if frame.f_code.co_filename not in self._files:
            return None
        if event == "line":
            self.say("line", frame.f_code.co_filename, frame.f_lineno)
        return self._trace


def main() -> None:
    orders = json.load(sys.stdin.buffer)
    job = Job(**orders["job"])
    plan = Plan(*orders["plan"])
    reporter = _Reporter(plan, job.files)
    set_search_path(job.search_path)
    rules = job.fresh_rules()
    if rules.identity.source != plan.source:
        raise TruetickError(f"{job.files[0]} has changed since it was loaded")
    recipe = Recipe(rules, settings=job.settings, **plan.rates)
    trial = RoomTrial(recipe, job, plan.room_seconds_max, reporter.announce)
    for fields in orders["rooms"]:
        reporter.say("verdict", asdict(trial.verdict(OpenRoom(*fields))))


if __name__ == "__main__":
    main()
