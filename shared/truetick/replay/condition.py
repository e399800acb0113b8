"""A Python expression over one tick, such as `(Ship.hp < 0).any()`. It comes from the user, never a file."""

import ast
import builtins
from collections.abc import Iterable, Iterator
from types import CodeType, ModuleType
from typing import Any

import numpy as np

import truetick
from truetick.errors import GameError, TruetickError, UnknownNameError
from truetick.replay.moment import Moment
from truetick.rules.schema import Schema
from truetick.text import suggest
from truetick.world.entity import Entity
from truetick.world.fields import Choice, Column
from truetick.world.message import Message, unknown_field

# The names that an expression has on each tick, besides the game's own.
_TICK_NAMES = ("world", "before", "was", "tick", "players", "inputs", "events", "commands")
_SAVING_TICK_NAMES = (
    *_TICK_NAMES,
    "loads",
)  # With saved kinds. Any other game may have a `loads` of its own.

# Python and numpy raise one type both for what is absent and for a mistake, so only their words tell which.
_WORDS_OF_ABSENCE: dict[type[Exception], tuple[str, ...]] = {
    AttributeError: ("'NoneType' object",),  # `tower.target.hp`, while it has no target.
    GameError: ("found 0 entities",),  # `world.one(Ship)`.
    IndexError: ("out of range", "out of bounds for axis 0", "has no index", "empty"),  # `Ship.x[3]`.
    ValueError: ("zero-size array", "empty", "(0,)", "not in list"),  # `Ship.hp.min()`.
}
# On a tick that spawns or despawns, a column of `before` does not line up with the same column of now.
_WORDS_OF_OTHER_LENGTHS = ("could not be broadcast", "boolean index did not match")

# What `ast.parse` and `compile` raise for text that is not Python, or that is nested too deeply.
_COMPILE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)


class ExpressionError(TruetickError):
    """An expression raised, and not because something was absent on that tick."""


class Condition:
    """An expression that is compiled once, and then asked of one moment after another.

    `find`, `shrink` and `Recording.run` use it. A misspelt name is reported when it is made, before any tick
    runs. Where it can, it rewrites the expression to tell for which entities it holds, and not only whether.
    """

    def __init__(self, text: str, schema: Schema, module: ModuleType | None) -> None:
        """`module` is that of the rules file, whose names the expression may use. There may be none."""
        self.text = text
        self.tries = 0  # How many times it has been asked.
        self.errors = 0  # How many of those raised, and counted as false.
        self.first_error: str | None = None
        self.latest_error: str | None = None  # What it raised when it was last asked, if it did.
        self.ids: list[int] = []  # The entities for which it last held, if it is about one kind.

        tree = _parse(text)
        _drop_final_any(tree)
        looped_kind = _rewrite_loop_to_give_ids(tree, [kind.__name__ for kind in schema.entities])
        self._code = _compile(tree, text)
        self._gives_ids = looped_kind is not None
        _check_choices(tree, schema, has_rules=module is not None)

        # Only the names that the expression uses are given a value on each tick.
        used = _free_names(tree)
        self._kinds = [kind for kind in schema.entities if kind.__name__ in used]
        self._message_types = [kind for kind in (*schema.events, *schema.commands) if kind.__name__ in used]
        self._tick_names = used & set(_tick_names(schema))
        self._names: dict[str, Any] = {"np": np, "tt": truetick}
        if module is not None:
            self._names.update(vars(module))
        _check_names(used - self._names.keys(), schema, has_rules=module is not None)
        _check_classes(tree, {name: self._names.get(name) for name in used}, schema)

        self.kind = looped_kind  # The name of the kind that `ids` belong to.
        if self.kind is None and len(self._kinds) == 1:
            self.kind = self._kinds[0].__name__

    def holds(self, moment: Moment, before: Moment) -> bool:
        """Return whether it is true of `moment`, which follows `before`.

        An array, a list or a generator is true if any item is. Where the expression raises because something
        is absent, such as for `.min()` of an empty table, it does not hold. Any other error is raised as
        `ExpressionError`.
        """
        self.tries += 1
        self.latest_error = None
        names = self._namespace(moment, before)
        try:  # Only the user's expression runs in here. A generator in it runs as `any` reads it.
            result = eval(self._code, names)
            if callable(result):
                raise TypeError("its value is a function, so it lacks a pair of brackets")
            if isinstance(result, np.ndarray):
                held = bool(result.any())
            elif isinstance(result, list | tuple | Iterator):
                held = any(result)
            else:
                held = bool(result)
        except Exception as error:
            self._count_or_raise(error, moment.tick)
            return False

        self.ids = []
        if self._gives_ids:
            self.ids = list(dict.fromkeys(result))  # A nested loop gives an id more than once.
        elif held and isinstance(result, np.ndarray) and self.kind:
            ids = moment.world[self._kinds[0]].id
            if result.shape == ids.shape:
                self.ids = ids[result.astype(bool)].tolist()
        return held

    def check_ever_evaluated(self) -> None:
        """Raise if it raised on every tick, since "it never holds" would then hide a mistake in it."""
        if self.errors and self.errors == self.tries:
            raise TruetickError(str(self.first_error))

    def _count_or_raise(self, error: Exception, tick: int) -> None:
        """Count an error that comes of something being absent. Report any other as the user's mistake."""
        message = f"the expression raised {type(error).__name__} on tick {tick}: {error}"
        if not self._comes_of_absence(error):
            if "truth value of an array" in str(error):
                message += ". Join columns as (a < b) & (c < d), not with `and`"
            raise ExpressionError(message) from error
        self.errors += 1
        self.latest_error = message
        if self.first_error is None:
            self.first_error = message

    def _comes_of_absence(self, error: Exception) -> bool:
        """Whether a sound expression could raise this, on a tick that lacks what it asks about."""
        if isinstance(error, UnknownNameError):
            return False
        if isinstance(error, ZeroDivisionError | StopIteration):  # `hits / len(Ship)`, or `next(iter(Ship))`.
            return True
        if isinstance(error, KeyError):  # `inputs[2]` awaits a player, but no name comes with time.
            return not any(isinstance(key, str) for key in error.args)
        text = str(error)
        if "before" in self._tick_names and any(words in text for words in _WORDS_OF_OTHER_LENGTHS):
            return True
        return any(words in text for words in _WORDS_OF_ABSENCE.get(type(error), ()))

    def _namespace(self, moment: Moment, before: Moment) -> dict[str, Any]:
        """Return the expression's globals, brought up to date for this moment."""
        names = self._names
        world = moment.world

        def was(entity: Entity) -> Entity:
            """Return the entity as it was a tick ago, or as it is if it has just been spawned."""
            return before.world.get(type(entity), entity.id) or entity

        for kind in self._kinds:
            names[kind.__name__] = world[kind]
        if self._message_types:
            messages = moment.events + [command for _, command in moment.commands]
            for message_type in self._message_types:
                names[message_type.__name__] = _MessageList(message_type, messages)
        for name in self._tick_names:
            if name == "before":
                names[name] = before.world
            elif name == "was":
                names[name] = was
            elif name == "players":
                names[name] = world.players
            else:
                names[name] = getattr(moment, name)
        return names


class _MessageList(list[Message]):
    """One tick's events or commands of one type. Like a table, it has each field as a column."""

    def __init__(self, message_type: type[Message], messages: Iterable[Message]) -> None:
        super().__init__(message for message in messages if type(message) is message_type)
        self._type = message_type

    def __getattr__(self, name: str) -> Column:
        fields = self._type._fields
        if name not in fields:
            raise unknown_field(self._type, name, fields)
        values = [vars(message)[name] for message in self]  # As in a table, a Ref's column has ids.
        if fields[name].dtype.kind == "O":
            return np.fromiter(values, object)  # `np.array` would make a second axis out of tuples.
        return np.array(values, fields[name].dtype)


def _tick_names(schema: Schema) -> tuple[str, ...]:
    return _SAVING_TICK_NAMES if schema.saved_kinds else _TICK_NAMES


def _parse(text: str) -> ast.Expression:
    try:
        return ast.parse(text.strip(), mode="eval")
    except _COMPILE_ERRORS as error:
        raise _not_an_expression(text, error) from None


def _compile(tree: ast.Expression, text: str) -> CodeType:
    try:
        return compile(ast.fix_missing_locations(tree), "<expression>", "eval")
    except _COMPILE_ERRORS as error:
        raise _not_an_expression(text, error) from None


def _not_an_expression(text: str, error: Exception) -> TruetickError:
    reason = error.msg if isinstance(error, SyntaxError) else error
    return TruetickError(f"{text!r} is not a Python expression: {reason}")


def _drop_final_any(tree: ast.Expression) -> None:
    """Turn `ARRAY.any()` into `ARRAY`, which holds just as often, and also shows for which entities."""
    match tree.body:
        case ast.Call(func=ast.Attribute(value=array, attr="any"), args=[], keywords=[]):
            tree.body = array


def _rewrite_loop_to_give_ids(tree: ast.Expression, kinds: list[str]) -> str | None:
    """Turn `any(TEST for ship in Ship)` into `[ship.id for ship in Ship if TEST]`, and return "Ship".

    No id is 0, so the list holds just when the loop did. An expression of another shape is left as it is,
    and None is returned.
    """
    loop = tree.body
    match loop:
        case ast.Call(func=ast.Name(id="any"), args=[argument], keywords=[]):
            loop = argument
    if not isinstance(loop, ast.GeneratorExp | ast.ListComp):
        return None
    match loop.generators[0]:
        case ast.comprehension(target=ast.Name(id=variable), iter=ast.Name(id=kind)) if kind in kinds:
            loop.generators[-1].ifs.append(loop.elt)
            entity_id = ast.Attribute(ast.Name(variable, ast.Load()), "id", ast.Load())
            tree.body = ast.ListComp(entity_id, loop.generators)
            return kind
    return None


def _free_names(tree: ast.Expression) -> set[str]:
    """Return the names that the expression reads, less those that its own loops and lambdas bind."""
    read = set()
    bound = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.add(node.id)
        elif isinstance(node, ast.Name):
            read.add(node.id)
    return read - bound


def _check_names(names: set[str], schema: Schema, *, has_rules: bool) -> None:
    """Raise for a name that is neither one of the game's classes, nor given on each tick, nor built in."""
    classes = (*schema.entities, *schema.events, *schema.commands)
    known = [*(one.__name__ for one in classes), *_tick_names(schema)]
    unknown = names - {*known, *vars(builtins)}
    if not unknown:
        return
    name = min(unknown)
    fields = [f"{kind.__name__}.{name}" for kind in schema.entities if name in kind._columns]
    advice = f"Did you mean {fields[0]!r}?" if fields else suggest(name, known)
    if not has_rules:
        advice += " For a name from the rules file, give --game."
    raise TruetickError(f"the expression has no name {name!r}. {advice}")


def _check_classes(tree: ast.Expression, values: dict[str, object], schema: Schema) -> None:
    """Raise for `Ship.hp` where `Ship` is a class in the rules file, but the game has none of that name.

    It would be the class and not a table, so `Ship.hp == 0` would be false on every tick.
    """
    in_the_game = [one.__name__ for one in (*schema.entities, *schema.events, *schema.commands)]
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(value=ast.Name(id=name), attr=field) if name not in in_the_game:
                value = values.get(name)
                if isinstance(value, type) and issubclass(value, Entity | Message) and field in value._fields:
                    raise TruetickError(
                        f"the game has no kind, event or command {name!r}. {suggest(name, in_the_game)}"
                    )


def _check_choices(tree: ast.Expression, schema: Schema, *, has_rules: bool) -> None:
    """Raise for a comparison such as `Ship.team == "BLUE"`, which could never be true.

    The tools print a Choice as its member's name, so this is an easy mistake to make.
    """
    classes: tuple[Any, ...] = (*schema.entities, *schema.events, *schema.commands, schema.input)
    for node in ast.walk(tree):
        match node:
            case ast.Compare(left=ast.Attribute(attr=name), comparators=[ast.Constant(value=str(text))]):
                fields = [one._fields[name] for one in classes if name in one._fields]
                enums = [field.choices for field in fields if isinstance(field, Choice)]
                is_always_a_choice = len(enums) == len(fields) > 0
                if not is_always_a_choice or issubclass(enums[0], str):
                    continue
                advice = f"write {enums[0].__name__}.{text}, with no quotes"
                if not has_rules:  # The enum is a name in the rules file.
                    advice = f"loop, and compare its name, as in `one.{name}.name == {text!r}`"
                raise TruetickError(f"{name} is a Choice: {advice}")
