"""`truetick shrink`: shrinks a failure, and writes it as a small recording with a regression test."""

import logging
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import click

from truetick.cli.opening import clear_bar
from truetick.cli.output_files import check_new_recording
from truetick.cli.printing import cell_text, print_json
from truetick.cli.progress import Progress
from truetick.errors import GameCrash, TruetickError
from truetick.loading.rules import Rules
from truetick.recording.rerun import setup_for
from truetick.replay import Recording
from truetick.replay.shrink import ShrinkResult, save, shrink, unrepeatable
from truetick.replay.shrink.case import Action, Case
from truetick.replay.shrink.reducer import TimeSpent, default_loads
from truetick.replay.tables import plain, values_of
from truetick.rules.inputs import Codes
from truetick.rules.schema import Schema
from truetick.rules.setup import Setup
from truetick.simulation.record import SERVER, Load
from truetick.text import count, printable

log = logging.getLogger("truetick")

ACTIONS_LISTED_MAX = 20

_TEST_TEMPLATE = '''\
"""A regression test, from `truetick shrink`."""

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
    steps = _steps_in_words(result, rules.schema, setup_for(recording._reader, rules))

    save(recording, result, output)
    source = _TEST_TEMPLATE.format(
        name=name,
        steps="\n".join(f"    # {line}" for line in steps),
        file=output.name,
        game=_game_argument(rules, test.parent),
        never="" if expression is None else f", never={expression!r}",
        last=case.last_tick,
    )
    _write_test(test, source)
    if not _fails_in_a_new_process(test, f"test_{name}"):
        output.unlink()
        test.unlink()
        raise unrepeatable(recording)

    if not result.finished:
        log.warning("time ran out, and it might shrink further with more --seconds")
    if not case.actions and first is None:
        log.info(
            "it fails with no input. If the world was spoilt before tick %d, start earlier with --from",
            case.start,
        )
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
            }
        )
    else:
        click.echo(f"shrunk the failure on tick {result.failed_tick} to {_size_in_words(case)}")
        for line in steps:
            click.echo(f"  {line}")
        click.echo(printable(f"wrote {output}, and {test}, which fails until the bug is mended"))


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


def _fails_in_a_new_process(test: Path, function: str) -> bool:
    """Run the test as the user will. In this process, earlier runs may have left something in a global."""
    script = "import runpy, sys; runpy.run_path(sys.argv[1])[sys.argv[2]]()"
    process = subprocess.run([sys.executable, "-c", script, test, function], capture_output=True)
    return process.returncode != 0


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
