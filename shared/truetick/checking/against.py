"""`truetick check --against`: what became of each open room under the rules that were tried.

Only the server knows how its folder is laid out, and the core never imports the server. So the trial is run
as another process, which is given the job and gives back the verdicts.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from truetick.checking.job import Job
from truetick.errors import TruetickError
from truetick.loading.rules import load_rules
from truetick.rules.setup import Setup

# A room is "over" if its game has ended, so that no server would resume it under any rules.
Outcome = Literal["ok", "failed", "unjudged", "over"]


@dataclass(frozen=True)
class Verdict:
    """How one room fared."""

    room: str  # Its name, or its part's if that cannot be read.
    outcome: Outcome
    cause: str = ""  # What went wrong. For a room that is ok, what it would lose, if anything.
    tick: int | None = None  # On which it failed, or up to which it was played.
    file: str | None = None
    line: int | None = None
    # Whether it failed in made-up play. Its own rules were never given that, so they might fail there too.
    in_made_up_play: bool = False
    # These two are known only of a room that is ok.
    untried_commands: list[str] = field(default_factory=list)  # Those that none of its ticks held.
    players_need_rules: bool = False  # Whether a client with the room's last rules would be turned away.

    def describe(self) -> str:
        """One line, with the room, the tick and the line of the rules, as far as they are known."""
        words = {"ok": "plays on", "failed": "fails", "unjudged": "could not be tried", "over": "is over"}
        text = f"room {self.room!r} {words[self.outcome]}"
        if self.tick is not None:
            text += f" {'to' if self.outcome == 'ok' else 'on'} tick {self.tick}"
        if self.file is not None:
            text += f", at {self.file}:{self.line}"
        if self.cause:
            text += f": {self.cause}"
        return text


def cautions(verdicts: Sequence[Verdict]) -> list[str]:
    """What could still go wrong in the rooms that are ok, which whoever deploys should know."""
    passed = [verdict for verdict in verdicts if verdict.outcome == "ok"]
    if not passed:
        return []
    lines = []
    untried = [
        name for name in passed[0].untried_commands if all(name in one.untried_commands for one in passed)
    ]
    if untried:
        lines.append(f"these commands were not tried, as nobody has sent them lately: {', '.join(untried)}")
    if any(verdict.players_need_rules for verdict in passed):
        lines.append("what the rules declare has changed, so players are disconnected unless they have these")
    return lines


def check_against(
    game: str, folder: Path, seed: int, seconds: float, settings: dict[str, Any]
) -> list[Verdict]:
    """Try the game on each room that is open in the folder. Raises TruetickError if none is."""
    rules = load_rules(game)
    Setup.of(rules.game, seed=seed, settings=settings)  # It raises if a setting does not fit the game.
    if not folder.is_dir():
        raise TruetickError(f"--against takes the folder that a server records to, and {folder} is no folder")
    job = Job.of(rules, seed, seconds, 0, settings, folder)
    finished = subprocess.run(
        [sys.executable, "-P", "-m", "truetick_server.trial"],
        input=json.dumps({"job": asdict(job), "game": asdict(rules.identity)}).encode(),
        stdout=subprocess.PIPE,
        check=False,
    )
    if finished.returncode != 0:
        raise TruetickError(f"the rooms in {folder} could not be tried")
    verdicts = [Verdict(**fields) for fields in json.loads(finished.stdout)]
    if all(verdict.outcome == "over" for verdict in verdicts):
        raise TruetickError(
            f"no room of {rules.identity.name!r} is open in {folder}, so nothing was tried. The rules file "
            "must have the name that it has on the server, and a copy of the folder must include .truetick"
        )
    return verdicts
