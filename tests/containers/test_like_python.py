"""A List and a Dict do what a plain list and dict do, except that a change which does not fit is refused."""

import copy
import operator
import pickle
import random

import pytest

import truetick as tt

from tests.games import game_with

LENGTH = 5
STEPS = 3000


class Box(tt.Entity):
    strict = tt.List(tt.Int(), LENGTH)
    rolling = tt.List(tt.Int(), LENGTH, drop_oldest=True)
    counts = tt.Dict(tt.Int(), tt.Int(7), LENGTH)


class Counts(dict):
    """The twin of `Box.counts`."""

    def __missing__(self, key):
        return 7


def new_box():
    return tt.Run(game_with(entities=(Box,))).world.spawn(Box)


def method(name, *arguments, **keywords):
    return lambda value: getattr(value, name)(*arguments, **keywords)


def applied(function, *arguments):
    return lambda value: function(value, *arguments)


def random_item(dice):
    return "bad" if dice.random() < 0.06 else dice.randrange(7)


def list_operation(dice):
    """Return an operation, and the items that it writes."""
    item = random_item(dice)
    items = [random_item(dice) for _ in range(dice.choice((0, 1, 2, 3, 7)))]
    numbers = [dice.randrange(7) for _ in items]
    index = dice.randint(-7, 7)
    span = slice(*(dice.choice((None, dice.randint(-7, 7))) for _ in "ab"), dice.choice((None, None, 2, -1)))
    times = dice.randint(-1, 7)
    writing = [
        (method("append", item), [item]),
        (method("insert", index, item), [item]),
        (applied(operator.setitem, index, item), [item]),
        (applied(operator.setitem, span, items), items),
        (method("extend", items), items),
        (lambda value: value.extend(iter(items)), items),
        (applied(operator.iadd, tuple(items)), items),
    ]
    others = [
        *(method("pop"), method("pop", index), method("remove", item), method("clear"), method("reverse")),
        *(method("sort"), method("sort", key=lambda number: number % 3, reverse=True), method("copy")),
        *(method("index", item), method("index", item, index), method("count", item)),
        *(applied(operator.delitem, index), applied(operator.delitem, span), applied(operator.imul, times)),
        *(applied(operator.getitem, index), applied(operator.getitem, span), applied(operator.mul, times)),
        *(applied(operator.contains, item), applied(operator.add, items), applied(operator.eq, ())),
        *(applied(compare, numbers) for compare in (operator.eq, operator.ne, operator.lt, operator.ge)),
        *(len, bool, repr, str, list, sorted, sum, copy.copy, copy.deepcopy),
        lambda value: value.extend(value),
        lambda value: (items + value, times * value, list(reversed(value)), numbers < value),
        lambda value: pickle.loads(pickle.dumps(value)),
    ]
    return dice.choice(writing) if dice.random() < 0.4 else (dice.choice(others), [])


def dict_operation(dice):
    key = random_item(dice)
    item = random_item(dice)
    pairs = [(random_item(dice), random_item(dice)) for _ in range(dice.choice((0, 1, 2, 3, 9)))]
    entries = dict(pairs)
    in_entries = [*entries, *entries.values()]

    def count_up(value):
        value[key] += 1

    writing = [
        (applied(operator.setitem, key, item), [key, item]),
        (count_up, [key]),
        (method("update", entries), in_entries),
        (method("update", pairs), [part for pair in pairs for part in pair]),
        (applied(operator.ior, entries), in_entries),
        (method("setdefault", key, 3), [key]),
    ]
    others = [
        *(method("pop", key), method("pop", key, None), method("popitem"), method("clear"), method("copy")),
        *(method("get", key), method("get", key, item), applied(operator.getitem, key)),
        *(applied(operator.delitem, key), applied(operator.contains, key), applied(operator.or_, entries)),
        *(applied(operator.eq, entries), applied(operator.ne, entries), applied(operator.eq, [])),
        *(len, bool, repr, str, list, dict, copy.copy),
        lambda value: (list(value.keys()), list(value.values()), list(reversed(value.items()))),
        lambda value: (entries | value, {**value}, list(reversed(value)), (key, 7) in value.items()),
        lambda value: (value == dict(reversed(value.items())), value.keys() & entries.keys()),
    ]
    return dice.choice(writing) if dice.random() < 0.4 else (dice.choice(others), [])


def outcome(operation, value):
    """The result as text, so that order and types count, or else the type of the error."""
    try:
        result = operation(value)
    except (IndexError, KeyError, ValueError, tt.GameError) as error:
        return type(error)
    return "itself" if result is value else repr(result)


@pytest.mark.parametrize("name", ["strict", "rolling", "counts"])
def test_any_sequence_of_operations_matches_the_plain_twin(name):
    dice = random.Random(name)
    box = new_box()
    kept = getattr(box, name)
    twin = Counts() if name == "counts" else []
    refusals = set()
    for _ in range(STEPS):
        operation, written = dict_operation(dice) if name == "counts" else list_operation(dice)
        changed = copy.copy(twin)
        expected = outcome(operation, changed)
        if name == "rolling":
            del changed[:-LENGTH]
        actual = outcome(operation, dice.choice((kept, getattr(box, name))))
        if "bad" in written or len(changed) > LENGTH:
            assert actual is tt.GameError
            refusals.add("bad" in written)
        elif isinstance(expected, type) and len(written) > LENGTH:  # It is wrong in two ways.
            assert actual in (expected, tt.GameError)
        else:
            assert actual == expected
            twin = changed
        assert repr(kept) == repr(getattr(box, name)) == repr(twin)
    assert refusals == ({True} if name == "rolling" else {True, False})
