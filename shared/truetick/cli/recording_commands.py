"""Declares the commands that read a recording: their arguments, options and help.

Each imports its work when it runs, from the file that has its name, so that `--help` is quick.
"""

import sys
from pathlib import Path

import click

from truetick.cli.options import (
    TICK,
    Decorator,
    Quantity,
    json_option,
    option,
    options,
    path_argument,
    range_options,
    recording_options,
)
from truetick.errors import TruetickError

_ID = click.IntRange(1, 2**63 - 1)

_kind_option = option(
    "--kind", "kinds", multiple=True, metavar="NAME", help="Only this table. Repeat it for more."
)
_ids_option = option("--id", "ids", type=_ID, multiple=True, metavar="ID", help="Only this entity.")
_entity_options: Decorator = options(
    option("--id", type=_ID, metavar="ID", help="The entity, if the kind has more than one."),
    option(
        "--owner",
        type=click.IntRange(0, 2**63 - 1),
        metavar="PLAYER",
        help="Or the one that this player owns.",
    ),
)
_all_option = option("--all", "every", is_flag=True, help="Every recording in the folder, of every room.")
_from_start_option = option(
    "--from-start",
    is_flag=True,
    help="Run every tick before it, for rules that keep state outside the world.",
)


@click.command()
@recording_options
@_all_option
@json_option
def info(recording: str, game: str | None, as_recorded: bool, every: bool, as_json: bool) -> None:
    """Describe a recording, and list its bookmarks.

    RECORDING is a file, or a folder for its newest. With --game, also check that those rules fit it.
    """
    from truetick.cli.info import report_folder, report_info

    if every:
        report_folder(Path(recording), as_json)
    else:
        report_info(recording, game, as_recorded, as_json)


@click.command()
@recording_options
@_all_option
@option("--bisect", is_flag=True, help="For `git bisect run`: skip rules that do not load or fit.")
@json_option
def verify(
    recording: str, game: str | None, as_recorded: bool, every: bool, bisect: bool, as_json: bool
) -> None:
    """Run a recording again, and check it bit for bit.

    It names the first tick and the fields that differ. RECORDING is a file, or a folder for its newest.
    """
    from truetick.cli.verify import verify_file, verify_folder

    if every:
        ok = verify_folder(Path(recording), game, as_recorded, as_json)
    else:
        ok = verify_file(recording, game, as_recorded, as_json, for_bisect=bisect)
    if not ok:
        sys.exit(1)


@click.command()
@recording_options
@option("--tick", type=TICK, help="[default: the last]")
@_kind_option
@_ids_option
@_from_start_option
@json_option
def state(
    recording: str,
    game: str | None,
    as_recorded: bool,
    tick: int | None,
    kinds: tuple[str, ...],
    ids: tuple[int, ...],
    from_start: bool,
    as_json: bool,
) -> None:
    """Print the exact world after a tick, with that tick's inputs, commands and events."""
    from truetick.cli.opening import opened
    from truetick.cli.state import moment_to_show, print_state
    from truetick.replay.tables import Tables

    with opened(recording, game, as_recorded, from_start=from_start) as source:
        tables = Tables(source._schema, kinds, ids)
        moment = moment_to_show(source, tick)
    print_state(moment, tables, ids, as_json)


@click.command()
@recording_options
@click.argument("expression")
@option("--all", "every", is_flag=True, help="Every tick, and not only the first.")
@range_options
@_from_start_option
@json_option
def find(
    recording: str,
    game: str | None,
    as_recorded: bool,
    expression: str,
    every: bool,
    from_start: bool,
    first: int | None,
    last: int | None,
    as_json: bool,
) -> None:
    """Find the first tick at which a Python expression holds.

    \b
    A kind's name is its table, and an event's or command's name is the list of this tick's:
      '(Ship.hp < 0).any()'
      'any(hit.fatal for hit in Hit)'
      'any(abs(ship.x - was(ship).x) > 50 for ship in Ship)'
    It also has tick, world, before, players, inputs, np, tt and all the names in the rules file.
    """
    from truetick.cli.find import print_search, search
    from truetick.cli.opening import opened

    with opened(recording, game, as_recorded, from_start=from_start) as source:
        result = search(source, expression, source._range(first, last), every=every)
    print_search(result, as_json)


@click.command()
@recording_options
@click.argument("field", metavar="KIND.FIELD")
@_entity_options
@option("--tick", type=TICK, help="Show each hook and line that changed it on this tick.")
@range_options
@option("--csv", type=Path, metavar="FILE", help="Save its value on every tick. - is standard output.")
@option("--plot", type=Path, metavar="FILE", help="Save a plot. It needs matplotlib.")
@_from_start_option
@json_option
def trace(
    recording: str,
    game: str | None,
    as_recorded: bool,
    field: str,
    id: int | None,
    owner: int | None,
    tick: int | None,
    first: int | None,
    last: int | None,
    csv: Path | None,
    plot: Path | None,
    from_start: bool,
    as_json: bool,
) -> None:
    """Follow one field of one entity: each change, and the hook that made it."""
    from truetick.cli.opening import opened
    from truetick.cli.output_files import is_stdout
    from truetick.cli.trace import report_trace, report_writes
    from truetick.replay.watch import FieldWatch

    if tick is not None and any(value is not None for value in (first, last, csv, plot)):
        raise TruetickError("--tick explains one tick, so it does not go with --from, --to, --csv or --plot")
    saves_a_file = plot is not None or (csv is not None and not is_stdout(csv))
    streaming = not as_json and not saves_a_file
    with opened(recording, game, as_recorded, from_start=from_start, streaming=streaming) as source:
        watch = FieldWatch(source, field, id, owner)
        if tick is None:
            report_trace(watch, source._range(first, last), csv, plot, as_json)
        else:
            report_writes(watch, field, tick, as_json)


@click.command()
@recording_options
@click.argument("field", metavar="KIND.FIELD")
@_entity_options
@option("--tick", type=TICK, help="Look back from this tick.  [default: the last]")
@_from_start_option
@json_option
def why(
    recording: str,
    game: str | None,
    as_recorded: bool,
    field: str,
    id: int | None,
    owner: int | None,
    tick: int | None,
    from_start: bool,
    as_json: bool,
) -> None:
    """Find the line that last changed a field, with its stack, locals and inputs."""
    from truetick.cli.opening import opened
    from truetick.cli.state import moment_to_show
    from truetick.cli.why import print_why
    from truetick.replay.last_write import WriteSearch
    from truetick.replay.watch import FieldWatch

    with opened(recording, game, as_recorded, from_start=from_start) as source:
        if tick is None:
            tick = source.last_tick
        found = WriteSearch(source, FieldWatch(source, field, id, owner), tick).run()
        moment = moment_to_show(source, found.tick)
    print_why(field, tick, found, moment, as_json)


@click.command()
@recording_options
@path_argument("other", required=False)
@option("--old", metavar="GAME", help="The rules as they were. With two recordings, those of the first.")
@json_option
def diff(
    recording: str, game: str | None, as_recorded: bool, other: str | None, old: str | None, as_json: bool
) -> None:
    """Find the first tick, entity and field at which two runs differ.

    \b
    diff A B                              two recordings
    diff A --game new.py                  a recording, and today's rules
    diff A --game new.py --old old.py     one recording under both
    """
    from truetick.cli.diff import report_diff

    if not report_diff(recording, other, game, old, as_recorded, as_json):
        sys.exit(1)


@click.command()
@recording_options
@option("--tick", type=TICK, help="[default: the one that raises]")
@option("--hook", metavar="NAME", help="Stop only in this hook, and not in each.")
@option(
    "--break",
    "breaks",
    multiple=True,
    metavar="PLACE",
    help="Stop there instead: 'FUNCTION' or 'FILE:LINE, CONDITION'.",
)
@option("--watch", metavar="KIND.FIELD", help="Stop at the line that last changed this, up to --tick.")
@_entity_options
@_from_start_option
@option("--ide", is_flag=True, help="Stop in the debugger that is running this command, and not in pdb.")
def debug(
    recording: str,
    game: str | None,
    as_recorded: bool,
    tick: int | None,
    hook: str | None,
    breaks: tuple[str, ...],
    watch: str | None,
    id: int | None,
    owner: int | None,
    from_start: bool,
    ide: bool,
) -> None:
    """Stop in pdb, inside the game's code on one tick.

    With no --tick, it opens the post-mortem of a crash.
    """
    from truetick.cli.debug import StopOptions, run_debugger, stops_at_last_writes
    from truetick.cli.opening import opened
    from truetick.replay.watch import FieldWatch

    if watch is None and (id is not None or owner is not None):
        raise TruetickError("--id and --owner choose the entity for --watch, so they need that")
    if watch is not None and (hook or breaks or ide):
        raise TruetickError("--watch says where pdb stops, so it does not go with --hook, --break or --ide")
    with opened(recording, game, as_recorded, from_start=from_start) as source:
        stops = StopOptions(hook, breaks, ide)
        if watch is not None:
            tick, stops = stops_at_last_writes(source, FieldWatch(source, watch, id, owner), tick)
        if not run_debugger(source, tick, stops):
            sys.exit(1)


@click.command()
@recording_options
@range_options
@option("--output", "-o", type=Path, metavar="FILE", help="A new file.  [default: clip-FROM-TO.ttr]")
@json_option
def clip(
    recording: str,
    game: str | None,
    as_recorded: bool,
    first: int | None,
    last: int | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Cut a range of ticks into a small recording that stands alone."""
    from truetick.cli.clip import report_clip
    from truetick.cli.opening import opened

    with opened(recording, game, as_recorded) as source:
        report_clip(source, source._range(first, last), output, as_json)


@click.command()
@recording_options
@option("--find", "expression", metavar="EXPR", help="What is wrong, as for `find`.  [default: an exception]")
@option("--from", "first", type=TICK, help="Start from the world at this tick, and not from a new game.")
@option(
    "--output",
    "-o",
    type=Path,
    default="bug.ttr",
    metavar="FILE",
    help="A new file. test_NAME.py goes beside it.",
)
@option("--seconds", type=Quantity(0, min_open=True), default=60, help="Stop shrinking after this long.")
@json_option
def shrink(
    recording: str,
    game: str | None,
    as_recorded: bool,
    expression: str | None,
    first: int | None,
    output: Path,
    seconds: float,
    as_json: bool,
) -> None:
    """Reduce a failure to the fewest ticks, players and inputs, and write a test for it."""
    from truetick.cli.opening import opened
    from truetick.cli.shrink import report_shrink

    with opened(recording, game, as_recorded) as source:
        report_shrink(source, expression, first, output, seconds, as_json)


@click.command()
@recording_options
@option(
    "--format",
    type=click.Choice(["csv", "jsonl", "parquet"]),
    help="[default: what the output ends in, or csv]",
)
@option(
    "--output",
    "-o",
    type=Path,
    default="-",
    metavar="PATH",
    help="A file; for CSV or Parquet of several tables, a folder.",
)
@_kind_option
@_ids_option
@range_options
@option(
    "--every",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Every Nth tick. Events and commands are all kept.",
)
@_from_start_option
def export(
    recording: str,
    game: str | None,
    as_recorded: bool,
    format: str | None,
    output: Path,
    kinds: tuple[str, ...],
    ids: tuple[int, ...],
    first: int | None,
    last: int | None,
    every: int,
    from_start: bool,
) -> None:
    """Write entities, players, inputs, events and commands as CSV, JSON Lines or Parquet."""
    from truetick.cli.export import write_export
    from truetick.cli.opening import opened
    from truetick.cli.output_files import is_stdout
    from truetick.replay.tables import Tables

    with opened(recording, game, as_recorded, from_start=from_start, streaming=is_stdout(output)) as source:
        tables = Tables(source._schema, kinds, ids)
        write_export(source, tables, source._range(first, last), every, format, output)
