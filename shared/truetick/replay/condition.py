"""A Python expression over one tick, such as `(Ship.hp < 0).any()`. It comes from the user, never a file."""

import ast
import builtins
from typing import Any

import numpy as np

import truetick
from truetick.errors import GameError, TruetickError, UnknownNameError
from truetick.replay.moment import Moment
from truetick.simulation.rules import Rules
from truetick.text import suggest
from truetick.world.entity import Entity

_GIVEN = ("world", "before", "was", "tick", "players", "inputs", "events", "commands")


class Condition:
    def __init__(self, text: str, rules: Rules) -> None:
        self.text = text
        self.errors = self.tries = 0
        self.error: str | None = None  # The first.
        self.ids: list[int] = []  # The entities for which it last held, if it is about one kind's columns.
        schema = rules.schema
        try:
            tree = ast.parse(text.strip(), mode="eval")
            # An array holds if any of it does, and without the call it can say for which entities.
            if isinstance(call := tree.body, ast.Call) and not call.args and not call.keywords:
                tree.body = (
                    call.func.value
                    if isinstance(call.func, ast.Attribute) and call.func.attr == "any"
                    else call
                )
            self._code = compile(tree, "<expression>", "eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise TruetickError(
                f"{text!r} is not a Python expression: {getattr(error, 'msg', error)}"
            ) from None
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        used = {node.id for node in names} - {node.id for node in names if isinstance(node.ctx, ast.Store)}
        used -= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
        self._kinds = [kind for kind in schema.entities if kind.__name__ in used]
        self.kind = self._kinds[0].__name__ if len(self._kinds) == 1 else None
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
            if hasattr(result, "__next__"):
                result = any(result)
            held = bool(result.any() if isinstance(result, np.ndarray) else result)
        except Exception as error:
            said = f"the expression raised {type(error).__name__} on tick {moment.tick}: {error}"
            if isinstance(error, UnknownNameError) or not isinstance(
                error, ArithmeticError | AttributeError | GameError | LookupError | StopIteration | ValueError
            ):
                raise TruetickError(said) from error
            if "truth value of an array" in str(error) and "empty" not in str(error):
                raise TruetickError(f"{said}. Join columns as (a < b) & (c < d), not with `and`") from error
            self.errors, self.error = self.errors + 1, self.error or said
            return False
        self.ids = []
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
            names[message.__name__] = [one for one in happened if type(one) is message]
        given = {"before": before.world, "was": was, "players": world.players}
        for name in self._given:
            names[name] = given[name] if name in given else getattr(moment, name)
        return names
