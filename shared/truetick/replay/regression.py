"""Plays a recording as a regression test: the work of `Recording.run`.

A test that passes says that the bug is gone. Other tools quietly leave out whatever today's rules have no
place for, but here that could be the very thing that set the bug off. So if the rules were not given all that
was recorded, or the expression had no answer, the test raises "cannot judge" and does not pass.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from truetick.errors import GameCrash, RecordingError, TruetickError, parsing
from truetick.loading.rules import Rules
from truetick.recording.format import ChunkKind
from truetick.recording.reader import Keyframe, Reader, Tick
from truetick.recording.rerun import RerunStep, rerun
from truetick.recording.summary import Summary
from truetick.replay.condition import Condition
from truetick.replay.moment import Moment
from truetick.rules.inputs import Codes
from truetick.rules.renames import under_new_names
from truetick.rules.schema import Schema
from truetick.simulation.record import TickRecord
from truetick.simulation.saving import load_world
from truetick.text import brief, printable
from truetick.world.keywords import is_server_only
from truetick.world.ref_field import Ref


def run_as_test(reader: Reader, rules: Rules, tail: Summary, to: int | None, never: str | None) -> None:
    """`tail` sums up the ticks after the last keyframe. `Recording.run` describes the rest."""
    __tracebackhide__ = True
    if to is not None and tail.last_tick < to:
        raise RecordingError(f"{reader.name} is cut short: it ends on tick {tail.last_tick}, not {to}")
    condition = None if never is None else Condition(never, rules.schema, rules.module)
    try:
        doubt = _play(reader, rules, condition)
    except GameCrash as crash:
        # Raise the game's own exception, so that pytest shows the game's line and locals.
        crash.error.add_note(f"truetick: {crash}")
        raise crash.error from None
    doubt = _lost_value(reader, rules) or _lost_setting(reader, rules) or doubt
    if doubt is not None:
        raise TruetickError(f"cannot judge {reader.name}: {printable(doubt)}")
    if condition is not None:
        condition.check_ever_evaluated()


def came_true(expression: str, tick: int) -> AssertionError:
    """Return the error with which a test fails when its expression holds."""
    return AssertionError(f"on tick {tick}: {expression}")


def _play(reader: Reader, rules: Rules, condition: Condition | None) -> str | None:
    """Run every tick, and raise if the test fails. Return any reason that turned up to doubt a pass."""
    __tracebackhide__ = True
    is_shrunk = reader.header.origin == "shrink"
    summary = Summary()
    doubt = None
    before = None
    for step in rerun(reader, rules, summary):
        if is_shrunk and doubt is None:
            doubt = _misled_ref(step)
        if condition is not None:
            moment = Moment._of(step.simulation, step.record)
            if condition.holds(moment, before or moment):
                raise came_true(condition.text, moment.tick)
            before = moment
    summary.check_whole(reader.name)
    # A shrunk recording ends on the tick of its failure, so there the expression must have an answer.
    if is_shrunk and condition is not None and condition.latest_error is not None:
        return (
            f"{condition.latest_error}. That is the tick on which it used to hold. If your fix has rightly "
            "taken away what it looks at, write it to be false then, as `any(... for ship in Ship)` is"
        )
    return doubt


def _misled_ref(step: RerunStep) -> str | None:
    """Say so if a command names an id that today's rules have given to an entity of another kind.

    Ids are given in order of spawning, so one more spawn moves all the later ones. In a shrunk recording each
    Ref did lead to its own kind, because `shrink` clears those that led nowhere.
    """
    if step.record is None:
        return None
    simulation = step.simulation
    for _player, _number, command_type, values in step.record.commands:
        command = simulation.schema.commands[command_type]
        for (name, field), value in zip(command._fields.items(), values, strict=True):
            if not isinstance(field, Ref):
                continue
            for store in simulation.stores:
                if store.kind.__name__ != field.kind and store.get(value) is not None:
                    return (
                        f"on tick {simulation.tick}, {command.__name__}.{name} names {field.kind} {value}, "
                        f"but today's rules give that id to a {store.kind.__name__}, since they spawn in "
                        "another order. Record the bug again, and shrink that"
                    )
    return None


def _lost_setting(reader: Reader, rules: Rules) -> str | None:
    """Say so if a setting seems to have been renamed, which loses its recorded value.

    A setting has no `was`. So one that has gone is taken to live on as one of those that are new.
    """
    recorded = reader.header.setup.settings
    declared = rules.game._settings()
    new_defaults = [setting.default for name, setting in declared.items() if name not in recorded]
    for name, value in recorded.items():
        if name not in declared and new_defaults and value not in new_defaults:
            return (
                f"it was played with the setting {name}={brief(value)}, which today's rules lack, and no new "
                "setting has that value. Give the setting its name back, or record the bug again"
            )
    return None


def _lost_value(reader: Reader, rules: Rules) -> str | None:
    """Name the first thing that the recording puts into the game, and today's rules have no place for.

    The file has been run by now, so its records are known to fit the recorded schema.
    """
    old = under_new_names(reader.schema, rules.schema)
    if old.describe() == rules.schema.describe():
        return None
    for tick, lost in _losses(reader, old, rules.schema):
        return (
            f"tick {tick} has {lost}, which today's rules do not take. If you renamed it, give the old name "
            "with was=. Otherwise record the bug again, and shrink that"
        )
    return None


def _losses(reader: Reader, old: Schema, new: Schema) -> Iterator[tuple[int, str]]:
    """Yield each value that is lost between the two schemas, in words, with its tick."""
    has_begun = False
    for item in reader.items([ChunkKind.SNAPSHOTS]):
        if isinstance(item, Keyframe) and not has_begun:
            has_begun = True
            if item.tick > 0:  # The world of tick 0 is not loaded. Today's `start` makes it anew.
                yield from ((item.tick, lost) for lost in _lost_from_world(reader, item, old, new))
        elif isinstance(item, Tick):
            yield from ((item.record.tick, lost) for lost in _lost_from_record(item.record, old, new))


def _lost_from_world(reader: Reader, keyframe: Keyframe, old: Schema, new: Schema) -> Iterator[str]:
    with parsing(RecordingError, f"the keyframe at tick {keyframe.tick} of {reader.name}"):
        world = load_world(keyframe.world, old, reader.header.setup.settings)
    for kind, rows in zip(old.entities, world.tables, strict=True):
        if len(rows["id"]):
            yield from (f"{name} in its starting world" for name in _lost_names(kind, new.entities))
    for codes in world.inputs.values():
        yield from _lost_from_input(codes, old, new)


def _lost_from_record(record: TickRecord, old: Schema, new: Schema) -> Iterator[str]:
    for _player, codes in record.inputs:
        yield from _lost_from_input(codes, old, new)
    for _player, _number, command_type, _values in record.commands:
        command = old.commands[command_type]
        of_that_sender = [one for one in new.commands if is_server_only(one) == is_server_only(command)]
        yield from (f"the command {name}" for name in _lost_names(command, of_that_sender))
    for _player, kind_index, _values in record.loads:
        yield from (f"a load of {name}" for name in _lost_names(old.entities[kind_index], new.saved_kinds))


def _lost_from_input(codes: Codes, old: Schema, new: Schema) -> Iterator[str]:
    """An axis or a button that is at rest is not missed."""
    for name, code, neutral in zip(old.input._fields, codes, old.input._neutral, strict=True):
        if code != neutral and name not in new.input._fields:
            yield f"the input {name}"


def _lost_names(old_class: Any, new_classes: Sequence[Any]) -> list[str]:
    """Return the class's name if none of the new classes has it, and otherwise its fields that have gone."""
    name = old_class.__name__
    for new_class in new_classes:
        if new_class.__name__ == name:
            return [f"{name}.{field}" for field in old_class._fields if field not in new_class._fields]
    return [name]
