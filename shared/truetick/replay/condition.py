"""A Python expression over one tick, such as `(Ship.hp < 0).any()`. It comes from the user, never a file."""

import ast
import builtins
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import truetick
from truetick.errors import GameError, TruetickError, UnknownNameError
from truetick.loading.rules import Rules
from truetick.replay.moment import Moment
from truetick.rules.schema import Schema
from truetick.text import suggest
from truetick.world.entity import Entity
from truetick.world.fields import Choice, Column
from truetick.world.message import Message, unknown_field

_GIVEN = ("world", "before", "was", "tick", "players", "inputs", "events", "commands")
_FOR_WANT_OF_SOMETHING = (ArithmeticError, AttributeError, GameError, LookupError, StopIteration, ValueError)


class _Messages(list[Message]):
    """One tick's events or commands of one type. Like a table, it has each field as a column."""

    def __init__(self, kind: type[Message], messages: Iterable[Message]) -> None:
        super().__init__(messages)
        self._kind = kind

    def __getattr__(self, name: str) -> Column:
        if name not in self._kind._fields:
            raise unknown_field(self._kind, name, self._kind._fields)
        values, dtype = [getattr(one, name) for one in self], self._kind._fields[name].dtype
        return np.fromiter(values, object) if dtype.kind == "O" else np.array(values, dtype)


def _drop_any(tree: ast.Expression) -> None:
    """An array holds if any of it does, and without a last `.any()` it can say for which entities."""
    match tree.body:
        case ast.Call(func=ast.Attribute(value=array, attr="any"), args=[], keywords=[]):
            tree.body = array


def _list_entities(tree: ast.Expression, kinds: list[str]) -> str | None:
    """Turn `any(TEST for ship in Ship ...)` into the list of those ships' ids, and return the kind."""
    loop = tree.body
    match loop:
        case ast.Call(func=ast.Name(id="any"), args=[argument], keywords=[]):
            loop = argument
    if not isinstance(loop, ast.GeneratorExp | ast.ListComp):
        return None
    match loop.generators[0]:
        case ast.comprehension(target=ast.Name(id=entity), iter=ast.Name(id=kind)) if kind in kinds:
            loop.generators[-1].ifs.append(loop.elt)
            tree.body = ast.ListComp(
                ast.Attribute(ast.Name(entity, ast.Load()), "id", ast.Load()), loop.generators
            )
            return kind
    return None


def _check_choices(tree: ast.Expression, schema: Schema) -> None:
    """A Choice prints as its name, and never equals that."""
    classes: tuple[Any, ...] = (*schema.entities, *schema.events, *schema.commands, schema.input)
    for node in ast.walk(tree):
        match node:
            case ast.Compare(left=ast.Attribute(attr=name), comparators=[ast.Constant(value=str(text))]):
                fields = [kind._fields[name] for kind in classes if name in kind._fields]
                choices = [field.choices for field in fields if isinstance(field, Choice)]
                if choices and len(choices) == len(fields) and not issubclass(choices[0], str):
                    raise TruetickError(
                        f"{name} is a Choice: write {choices[0].__name__}.{text}, with no quotes"
                    )


class Condition:
    def __init__(self, text: str, rules: Rules) -> None:
        self.text = text
        self.errors = self.tries = 0
        self.error: str | None = None  # The first.
        self.ids: list[int] = []  # The entities for which it last held, if it is about one kind's columns.
        schema = rules.schema
        try:
            tree = ast.parse(text.strip(), mode="eval")
            _drop_any(tree)
            listed = _list_entities(tree, [kind.__name__ for kind in schema.entities])
            self._code = compile(ast.fix_missing_locations(tree), "<expression>", "eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise TruetickError(
                f"{text!r} is not a Python expression: {getattr(error, 'msg', error)}"
            ) from None
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        used = {node.id for node in names} - {node.id for node in names if isinstance(node.ctx, ast.Store)}
        used -= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
        self._kinds = [kind for kind in schema.entities if kind.__name__ in used]
        self.kind = listed or (self._kinds[0].__name__ if len(self._kinds) == 1 else None)
        self._gives_ids = listed is not None
        _check_choices(tree, schema)
        self._messages = [kind for kind in (*schema.events, *schema.commands) if kind.__name__ in used]
        self._names: dict[str, Any] = {
            "np": np,
            "tt": truetick,
            **(vars(rules.module) if rules.module else {}),
        }
        self._given = used & set(_GIVEN)
        ours = [*(kind.__name__ for kind in (*schema.entities, *schema.events, *schema.commands)), *_GIVEN]
        for name in sorted(used - {*ours, *self._names, *vars(builtins)}):
            fields = [f"{kind.__name__}.{name}" for kind in schema.entities if name in kind._columns]
            advice = f"Did you mean {fields[0]!r}?" if fields else suggest(name, ours)
            raise TruetickError(f"the expression has no name {name!r}. {advice}")

    def holds(self, moment: Moment, before: Moment) -> bool:
        """Where it raises for want of something, such as `.min()` of an empty table, it does not hold."""
        self.tries += 1
        try:
            result = eval(self._code, self._namespace(moment, before))
            if callable(result):
                raise TypeError("its value is a function, so it lacks a pair of brackets")
            many = isinstance(result, list | tuple | Iterator)
            held = bool(result.any() if isinstance(result, np.ndarray) else any(result) if many else result)
        except Exception as error:
            said = f"the expression raised {type(error).__name__} on tick {moment.tick}: {error}"
            if isinstance(error, UnknownNameError) or not isinstance(error, _FOR_WANT_OF_SOMETHING):
                raise TruetickError(said) from error
            if "truth value of an array" in str(error) and "empty" not in str(error):
                raise TruetickError(f"{said}. Join columns as (a < b) & (c < d), not with `and`") from error
            self.errors, self.error = self.errors + 1, self.error or said
            return False
        self.ids = list(dict.fromkeys(result)) if self._gives_ids else []
        if held and isinstance(result, np.ndarray) and self.kind:
            ids = moment.world[self._kinds[0]].id
            self.ids = ids[result.astype(bool)].tolist() if result.shape == ids.shape else []
        return held

    def _namespace(self, moment: Moment, before: Moment) -> dict[str, Any]:
        names, world = self._names, moment.world

        def was(entity: Entity) -> Entity:
            return before.world.get(type(entity), entity.id) or entity

        for kind in self._kinds:
            names[kind.__name__] = world[kind]
        for message in self._messages:
            happened = (*moment.events, *(command for _, command in moment.commands))
            names[message.__name__] = _Messages(message, (one for one in happened if type(one) is message))
        given = {"before": before.world, "was": was, "players": world.players}
        for name in self._given:
            names[name] = given[name] if name in given else getattr(moment, name)
        return names
