"""`truetick shrink`: shrinks a failure, and writes it as a small recording with a regression test."""

import logging
import os
import re
import textwrap
import time
from pathlib import Path

import click

from truetick.cli.opening import clear_bar
from truetick.cli.output_files import check_new_recording
from truetick.cli.printing import cell_text, print_json
from truetick.cli.progress import Progress
from truetick.errors import GameCrash, TruetickError
from truetick.loading.kept import FOLDER_NAME
from truetick.loading.rules import Rules
from truetick.recording.rerun import setup_for
from truetick.replay import Recording
from truetick.replay.shrink import ShrinkResult, save, shrink, unrepeatable
from truetick.replay.shrink.case import Action, Case
from truetick.replay.shrink.new_process import PASSES, expected_outcome, outcome_of
from truetick.replay.shrink.reducer import default_loads
from truetick.replay.shrink.runner import TimeSpent
from truetick.replay.tables import plain, values_of
from truetick.rules.inputs import Codes
from truetick.rules.schema import Schema
from truetick.rules.setup import Setup
from truetick.simulation.record import SERVER, Load
from truetick.text import count, printable

log = logging.getLogger("truetick")

ACTIONS_LISTED_MAX = 20
_COMMENT_WIDTH = 88

_TEST_TEMPLATE = '''\
"""A regression test, from `truetick shrink`.{warnings}"""

from pathlib import Path

from truetick.replay import Recording

HERE = Path(__file__).parent


def test_{name}() -> None:
{steps}
    with Recording(HERE / {file!r}, game={game}) as recording:
        recording.run(to={last}{never})
'''


def report_shrink(
    recording: Recording,
    expression: str | None,
    first: int | None,
    output: Path,
    seconds: float,
    as_json: bool,
) -> None:
    """Write the shrunk recording to `output`, and a test beside it. Neither stays unless the test fails."""
    name = re.sub(r"\W", "_", output.stem, flags=re.ASCII)
    test = output.parent / f"test_{name}.py"
    check_new_recording(output, test)
    result = _shrink_for(seconds, recording, expression, first)
    case = result.case
    rules = recording._rules
    setup = setup_for(recording._reader, rules)
    steps = _steps_in_words(result, rules.schema, setup)
    doubts = _doubts_of_cause(result, rules.schema, setup)
    if rules.files and FOLDER_NAME in rules.files[0].parts:
        doubts.append(
            "the test runs the kept copy of the rules. To test a fix, give its `game` your own file"
        )
    warnings = list(doubts)
    if not result.finished:
        warnings.append("time ran out, and it might shrink further with more --seconds")

    save(recording, result, output)
    source = _TEST_TEMPLATE.format(
        name=name,
        warnings=_as_paragraphs(warnings),
        steps="\n".join(f"    # {line}" for line in steps),
        file=output.name,
        game=_game_argument(rules, test.parent),
        never="" if expression is None else f", never={expression!r}",
        last=case.last_tick,
    )
    _write_test(test, source)
    outcome = outcome_of(test, f"test_{name}")
    expected = expected_outcome(result.failure, case.last_tick)
    if outcome != expected:
        output.unlink()
        test.unlink()
        raise _not_reproduced(recording, outcome, expected)

    for warning in warnings:
        log.warning("%s", warning)
    if as_json:
        print_json(
            {
                "file": str(output),
                "test": str(test),
                "first_tick": case.start,
                "ticks": case.ticks,
                "players": len(case.players),
                "inputs": _input_count(case),
                "finished": result.finished,
                "keeps_cause": not doubts,
            }
        )
    else:
        click.echo(f"shrunk the failure on tick {result.failed_tick} to {_size_in_words(case)}")
        for line in steps:
            click.echo(f"  {line}")
        promise = "fails now, and may fail even after your fix" if doubts else "fails until the bug is mended"
        click.echo(printable(f"wrote {output}, and {test}, which {promise}"))


def _doubts_of_cause(result: ShrinkResult, schema: Schema, setup: Setup) -> list[str]:
    """Name what the test takes from the recording as it is, although the bug may have spoilt it already."""
    case = result.case
    doubts = []
    if result.late_start is not None:
        doubts.append(
            f"the cause may be missing. The test starts from the world of tick {case.start}, and not from a "
            f"new game, because {result.late_start.value}. If the bug had spoilt that world already, the "
            "test will fail even after your fix"
        )
    defaults = default_loads(schema, setup)
    loads = [action.entry for action in case.actions if action.record_field == "loads"]
    if any(values != defaults[kind_index] for _player, kind_index, values in loads):
        doubts.append(
            "the cause may be missing. The test loads saved progress as it was recorded. If the bug had "
            "spoilt that already, the test will fail even after your fix"
        )
    return doubts


def _as_paragraphs(warnings: list[str]) -> str:
    """Return the warnings as the rest of a docstring."""
    if not warnings:
        return ""
    paragraphs = [textwrap.fill(f"Warning: {warning}.", _COMMENT_WIDTH) for warning in warnings]
    return "\n\n" + "\n\n".join(paragraphs) + "\n"


def _not_reproduced(recording: Recording, outcome: str, expected: str) -> TruetickError:
    """Return the error for a test that does not show the failure when a new process runs it."""
    has_outside_state = recording._outside is not None and recording._outside.changed()
    if outcome == PASSES or has_outside_state:
        return unrepeatable(recording)
    return TruetickError(
        printable(
            f"no test is kept, because in a new process it should fail with [{expected}], and not [{outcome}]"
        )
    )


def _shrink_for(
    seconds: float, recording: Recording, expression: str | None, first: int | None
) -> ShrinkResult:
    """Shrink for at most that long after the failure is found, with a bar for the time that has gone."""
    with Progress(0, 1) as progress:

        def start_timer() -> TimeSpent:
            clear_bar(recording)
            progress.restart(0, 1, "shrinking")
            start = time.monotonic()

            def time_spent() -> float:
                share = (time.monotonic() - start) / seconds
                progress(share)
                return share

            return time_spent

        return shrink(recording, expression, first, start_timer)


def _game_argument(rules: Rules, folder: Path) -> str:
    """Return the Python expression by which a test in that folder names the rules."""
    if rules.identity.built_in:
        return repr(rules.identity.name)
    if rules.module is not None and rules.module.__package__:
        return repr(rules.module.__name__)
    try:
        relative = Path(os.path.relpath(rules.files[0], folder.resolve()))
    except ValueError:  # On Windows, no relative path leads to another drive.
        return repr(rules.files[0].as_posix())
    return f"HERE / {relative.as_posix()!r}"


def _write_test(test: Path, source: str) -> None:
    try:
        with test.open("x", encoding="utf-8") as file:
            file.write(source)
    except OSError as error:
        raise TruetickError(f"cannot write {test}: {error.strerror}") from error


def _input_count(case: Case) -> int:
    """Count the changes of input and the commands."""
    return len([action for action in case.actions if action.record_field in ("inputs", "commands")])


def _size_in_words(case: Case) -> str:
    ticks = count(case.ticks, "tick")
    players = count(len(case.players), "player")
    inputs = count(_input_count(case), "input")
    return f"{ticks}, {players} and {inputs}"


def _steps_in_words(result: ShrinkResult, schema: Schema, setup: Setup) -> list[str]:
    """Return the steps that reproduce the failure, one to a line, and then the failure itself."""
    case = result.case
    actions = [action for action in case.actions if action.record_field != "delays"]
    lines = []
    for action in actions[:ACTIONS_LISTED_MAX]:
        tick = case.start + action.offset
        who = "the server" if action.player == SERVER else f"player {action.player}"
        lines.append(f"tick {tick}: {who} {_action_in_words(action, schema, setup)}")
    if len(actions) > ACTIONS_LISTED_MAX:
        lines.append(f"and {len(actions) - ACTIONS_LISTED_MAX:,} more")
    failure = result.failure
    if isinstance(failure, GameCrash):
        lines.append(f"tick {case.last_tick}: {type(failure.error).__name__} in {failure.where}")
    else:
        lines.append(f"tick {case.last_tick}: {failure.text}")
    return [printable(line) for line in lines]


def _action_in_words(action: Action, schema: Schema, setup: Setup) -> str:
    if action.record_field == "inputs":
        _player, codes = action.entry
        return _input_in_words(codes, schema)
    if action.record_field == "commands":
        _player, _number, command_type, values = action.entry
        return f"sends {schema.commands[command_type]._from_plain(values)!r}"
    if action.record_field == "loads":
        return _load_in_words(action.entry, schema, setup)
    if action.record_field == "links":
        _player, connected = action.entry
        return "connects" if connected else "is cut off"
    return action.record_field  # It is "joins" or "leaves", which read well as they are.


def _load_in_words(load: Load, schema: Schema, setup: Setup) -> str:
    """Name the loaded fields that do not have their defaults."""
    _player, kind_index, values = load
    kind = schema.entities[kind_index]
    defaults = default_loads(schema, setup)[kind_index]
    words = []
    for (name, field), value, default in zip(kind._fields.items(), values, defaults, strict=True):
        if value != default:
            words.append(f"{name}={cell_text(plain(field.from_plain(value)))}")
    return f"loads {kind.__name__}({', '.join(words)})"


def _input_in_words(codes: Codes, schema: Schema) -> str:
    """Name the fields of an input that are not at rest."""
    neutral = values_of(schema.input._from_codes(schema.input._neutral))
    held = []
    for name, value in values_of(schema.input._from_codes(codes)).items():
        if value == neutral[name]:
            continue
        if isinstance(value, float):
            held.append(f"{name}={value:.4g}")
        else:
            held.append(f"{name}={value}")
    if not held:
        return "lets go"
    return f"holds {', '.join(held)}"
