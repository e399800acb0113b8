"""The "play" trial: random players play the game, which makes the recording that the other trials run again.

It has two findings of its own. If the game raises, that is a fault, and no other trial runs. If the game
refuses every command of some type, the code behind it has not been checked, and that gets a warning.
"""

import traceback
from collections.abc import Iterator

from truetick.checking.finding import Finding
from truetick.checking.job import Job
from truetick.checking.players import RandomPlayers
from truetick.errors import GameCrash, game_file_test
from truetick.recording.format import Header
from truetick.recording.writer import NewFile, Writer, failed_start
from truetick.rules.setup import Setup
from truetick.simulation.simulation import Simulation

_REFUSALS_WORTH_TELLING = 5
_SAVES_WERE_MADE_UP = (
    "If it comes of a made-up saved value that could never be, give that field min= or max=."
)
_STARTED = "2000-01-01T00:00:00+00:00"  # A fixed date, so that one seed always gives the same file.


def play(job: Job) -> Iterator[Finding]:
    rules = job.fresh_rules()
    setup = Setup.of(rules.game, seed=job.seed, settings=job.settings)
    header = Header(rules.identity, rules.schema.describe(), setup, "check", _STARTED, True)
    writer = None
    try:
        simulation = Simulation.start(rules, setup)
        writer = Writer(job.recording, header, simulation)
        players = RandomPlayers(simulation, job.players, job.seed)
        while simulation.tick < setup.ticks(job.seconds) and not simulation.state.ended:
            writer.advance(players.next_record(), look=setup.is_snapshot_tick(simulation.tick + 1))
        writer.close("ended")
    except GameCrash as crash:
        if writer is None:  # Otherwise the writer has recorded the crash itself.
            NewFile(job.recording, header).add(failed_start(header, crash))
        finding = crash_finding(crash)
        if rules.schema.saved_kinds and writer is not None:
            finding.instead = _SAVES_WERE_MADE_UP
        yield finding
        return
    for command_type, times in players.sent.items():
        if not players.accepted[command_type] and times >= _REFUSALS_WORTH_TELLING:
            name = rules.schema.commands[command_type].__name__
            yield Finding("refused", f"all {times} of its {name}", fails=False)


def crash_finding(crash: GameCrash) -> Finding:
    """A finding that points at the innermost line of the game's own that was running."""
    tick = crash.tick or 0
    culprit = f"{type(crash.error).__name__} in {crash.where} on tick {tick}"
    # The report's last line only sums it up, as the finding's first line does.
    report = crash.report().rpartition("\n")[0]
    finding = Finding("crash", culprit, tick=tick, traceback=report)
    is_the_games = game_file_test()
    for frame in reversed(traceback.extract_tb(crash.error.__traceback__)):
        if is_the_games(frame.filename):
            finding.file = frame.filename
            finding.line = frame.lineno
            break
    return finding
