"""`truetick shrink`."""

import logging
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import click

from truetick.cli.opening import clear_bar
from truetick.cli.output_files import check_new
from truetick.cli.printing import print_json
from truetick.cli.progress import Progress
from truetick.errors import GameCrash, TruetickError
from truetick.replay import Recording
from truetick.replay.shrink import Shrunk, save, shrink, unrepeatable
from truetick.replay.tables import values_of
from truetick.replay.trial import Act
from truetick.rules.schema import Schema
from truetick.text import count, printable

log = logging.getLogger("truetick")

ACTS_LISTED_MAX = 20

_TEST = '''\
"""A regression test, from `truetick shrink`."""

from pathlib import Path

from truetick.replay import Recording

HERE = Path(__file__).parent


def test_{name}() -> None:
{story}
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
    name = re.sub(r"\W", "_", output.stem, flags=re.ASCII)
    test = output.parent / f"test_{name}.py"
    check_new(output, test)
    with Progress(0, 1) as progress:

        def timer() -> Callable[[], float]:
            clear_bar(recording)
            progress.restart(0, 1, "shrinking")
            start = time.monotonic()

            def spent() -> float:
                progress(share := (time.monotonic() - start) / seconds)
                return share

            return spent

        shrunk = shrink(recording, expression, first, timer)
    save(recording, shrunk, output)
    case, story = shrunk.case, _story(shrunk, recording._rules.schema)
    source = _TEST.format(
        name=name,
        story="\n".join(f"    # {line}" for line in story),
        file=output.name,
        game=_game_from(recording, test.parent),
        never="" if expression is None else f", never={expression!r}",
        last=case.start + case.ticks,
    )
    try:
        with test.open("x", encoding="utf-8") as file:
            file.write(source)
    except OSError as error:
        raise TruetickError(f"cannot write {test}: {error.strerror}") from error
    if not _fails_afresh(test, name):
        for path in (output, test):
            path.unlink()
        raise unrepeatable(recording)
    if not shrunk.finished:
        log.warning("time ran out, and it might shrink further with more --seconds")
    if not case.acts and first is None:
        log.info(
            "it fails with no input. If the world was spoilt before tick %d, start earlier with --from",
            case.start,
        )
    inputs = sum(act.part in ("inputs", "commands") for act in case.acts)
    if as_json:
        sizes = {
            "first_tick": case.start,
            "ticks": case.ticks,
            "players": len(case.players),
            "inputs": inputs,
        }
        return print_json({"file": str(output), "test": str(test), **sizes, "finished": shrunk.finished})
    sizes_in_words = (
        f"{count(case.ticks, 'tick')}, {count(len(case.players), 'player')} and {count(inputs, 'input')}"
    )
    click.echo(f"shrunk the failure on tick {shrunk.failed_tick} to {sizes_in_words}")
    click.echo("\n".join(f"  {line}" for line in story))
    click.echo(printable(f"wrote {output}, and {test}, which fails until the bug is mended"))


def _fails_afresh(test: Path, name: str) -> bool:
    """Here, each trial may have left something in a global for the next."""
    script = "import runpy, sys; runpy.run_path(sys.argv[1])[sys.argv[2]]()"
    return (
        subprocess.run([sys.executable, "-c", script, test, f"test_{name}"], capture_output=True).returncode
        != 0
    )


def _story(shrunk: Shrunk, schema: Schema) -> list[str]:
    case, failure = shrunk.case, shrunk.failure
    acts = [act for act in case.acts if act.part != "delays"]
    lines = [
        f"tick {case.start + act.offset}: player {act.player} {_deed(act, schema)}"
        for act in acts[:ACTS_LISTED_MAX]
    ]
    lines += [f"and {len(acts) - ACTS_LISTED_MAX:,} more"] * (len(acts) > ACTS_LISTED_MAX)
    end = (
        f"{type(failure.error).__name__} in {failure.where}"
        if isinstance(failure, GameCrash)
        else failure.text
    )
    return [printable(line) for line in (*lines, f"tick {case.start + case.ticks}: {end}")]


def _deed(act: Act, schema: Schema) -> str:
    if act.part == "inputs":
        held, neutral = (
            values_of(schema.input._from_codes(codes)) for codes in (act.entry[1], schema.input._neutral)
        )
        values = ", ".join(
            f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in held.items()
            if value != neutral[name]
        )
        return f"holds {values}" if values else "lets go"
    if act.part == "commands":
        return f"sends {schema.commands[act.entry[2]]._from_plain(act.entry[3])!r}"
    if act.part == "links":
        return "connects" if act.entry[1] else "is cut off"
    return act.part


def _game_from(recording: Recording, folder: Path) -> str:
    """How a test in that folder names the rules."""
    rules = recording._rules
    if rules.identity.built_in:
        return repr(rules.identity.name)
    if rules.module is not None and rules.module.__package__:
        return repr(rules.module.__name__)
    return f"HERE / {Path(os.path.relpath(rules.files[0], folder.resolve())).as_posix()!r}"
