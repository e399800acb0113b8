"""The "play" trial: somebody plays the game, which makes the recording that the other trials run again.

The players are random ones, the game's bot, or the people in a recording. If the game raises, that is a
fault, and no other trial runs.
"""

import traceback
from collections.abc import Iterator
from pathlib import Path

from truetick.checking.bots import BotClass, BotFailure, BotPlayers, find_bot
from truetick.checking.finding import Finding
from truetick.checking.job import Job
from truetick.checking.players import RandomPlayers
from truetick.checking.recorded import replayed
from truetick.errors import GameCrash, game_file_test
from truetick.loading.rules import Rules
from truetick.recording.format import Header
from truetick.recording.reader import Reader
from truetick.recording.rerun import setup_for
from truetick.recording.writer import NewFile, Writer, failed_start
from truetick.rules.setup import Setup
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation

# The bots play for this share of the job's seconds. Random players then take their seats for a while, and do
# what a bot never would, in the part of the game that it has got to.
_BOTS_SHARE = 1 / 2
_AFTER_BOTS_SHARE = 1 / 6
_SAVES_WERE_MADE_UP = (
    "If it comes of a made-up saved value that could never be, give that field min= or max=."
)
_STARTED = "2000-01-01T00:00:00+00:00"  # A fixed date, so that one seed always gives the same file.


def play(job: Job) -> Iterator[Finding]:
    """It writes no recording if the bot is to play, and the game has none that loads."""
    session = _Session(job)
    try:
        if job.play == "recording":
            session.play_recorded()
        elif job.play == "bot":
            session.play_with_bot()
        else:
            session.play_at_random()
    except GameCrash as crash:
        session.add_crash(crash)
    yield from session.findings


class _Session:
    """One play of the game, and its recording. Each `play_` method raises GameCrash if the game does."""

    def __init__(self, job: Job) -> None:
        self.findings: list[Finding] = []
        self._job = job
        self._rules = job.fresh_rules()
        self._setup = Setup.of(self._rules.game, seed=job.seed, settings=job.settings)
        self._are_saves_made_up = False

    def play_at_random(self) -> None:
        simulation = Simulation.start(self._rules, self._setup)
        self._record(simulation, self._random_records(simulation, self._job.seconds))

    def play_with_bot(self) -> None:
        try:
            bot_class = find_bot(self._rules)
        except BotFailure as failure:
            self._add_bot_failure(failure)
            return
        if bot_class is not None:
            simulation = Simulation.start(self._rules, self._setup)
            self._record(simulation, self._bot_records(simulation, bot_class))

    def play_recorded(self) -> None:
        with Reader.open(self._job.source) as reader:
            self._setup = setup_for(reader, self._rules)
            self._record(*replayed(reader, self._job.source_offset, self._rules))

    def _random_records(self, simulation: Simulation, until_seconds: float) -> Iterator[TickRecord]:
        self._are_saves_made_up = bool(self._rules.schema.saved_kinds)
        players = RandomPlayers(simulation, self._job.players, self._job.seed)
        while simulation.tick < self._setup.ticks(until_seconds):
            yield players.next_record()

    def _bot_records(self, simulation: Simulation, bot_class: BotClass) -> Iterator[TickRecord]:
        players = BotPlayers(simulation, bot_class, self._job.players, self._job.seed)
        try:
            while simulation.tick < self._setup.ticks(_BOTS_SHARE * self._job.seconds):
                yield players.next_record()
        except BotFailure as failure:
            self._add_bot_failure(failure)
        yield from self._random_records(simulation, (_BOTS_SHARE + _AFTER_BOTS_SHARE) * self._job.seconds)

    def _record(self, simulation: Simulation, records: Iterator[TickRecord]) -> None:
        """Run those records, until they or the game end."""
        writer = Writer(self._job.recording, _header(self._rules, self._setup), simulation)
        while not simulation.state.ended:
            try:
                record = next(records, None)
            except GameCrash as crash:  # `visible` has raised, when it was asked what a bot sees.
                writer.close("crashed", crash)
                raise
            if record is None:
                break
            writer.advance(record, look=self._setup.is_snapshot_tick(record.tick))
        writer.close("ended")

    def add_crash(self, crash: GameCrash) -> None:
        if not Path(self._job.recording).exists():  # Otherwise the writer has recorded the crash itself.
            header = _header(self._rules, self._setup)
            NewFile(self._job.recording, header).add(failed_start(header, crash))
        finding = crash_finding(crash)
        if self._are_saves_made_up:
            finding.instead = _SAVES_WERE_MADE_UP
        self.findings.append(finding)

    def _add_bot_failure(self, failure: BotFailure) -> None:
        finding = crash_finding(failure.crash)
        finding.cause = "bot"
        finding.fails = False
        self.findings.append(finding)


def _header(rules: Rules, setup: Setup) -> Header:
    return Header(rules.identity, rules.schema.describe(), setup, "check", _STARTED, True)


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


def stopped_by(crash: GameCrash, trial: str) -> Finding:
    """The finding of a trial that could not judge, because the game raised in it, though not in play."""
    finding = crash_finding(crash)
    finding.cause = "stopped"
    finding.culprit = f"{trial} was cut short by {finding.culprit}"
    return finding
