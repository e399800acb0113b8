"""Makes nearly valid data out of valid data, to test what decodes it. The same seed gives the same data.

    mutator = Mutator(seed)
    mutator.value(unpack(data))   # An unpacked value, with one or a few things changed.
    mutator.packed(data)          # The bytes of one msgpack value, changed as a value or as bytes.
    mutator.bytes(data)           # Any bytes.

Random bytes seldom get past the first check. So it changes one node of the unpacked value, and it also goes
into bytes that hold a section or more msgpack, changes a node there, and packs them again.
"""

import math
import random

import msgpack

from truetick.codec.section import SECTION_BYTES_MAX
from truetick.errors import Malformed
from truetick.packing import decompress, pack, unpack

INTEGERS = (
    *(0, 1, 2, -1, -2, 127, 128, 255, 256, 65_535, 65_536, 2_000_000, 2**24, 2**31, 2**32, 2**53),
    *(2**62 - 1, 2**62, 2**63 - 1, 2**63, 2**64 - 1, -(2**63)),
)
FLOATS = (0.0, -0.0, 0.5, 1.0, -1.0, 5e-324, 1e-300, 1e18, 1e300, 1.7e308, -1.7e308, math.inf, math.nan)
TEXTS = (
    "",
    "x",
    "id",
    "owner",
    "mro",
    "_x",
    "_x_",
    "__init__",
    "a b",
    "\0",
    "\x1b[2J",
    "ü",
    "1",
    "x" * 70_000,
)
BYTES = (b"", b"\0", b"\1", b"\x08", b"\xff" * 9, b"\0\x90", bytes(64))
CONTAINERS = ((), ((),), (0,), (0, 0), (None, None, None), {}, {"x": 1}, {b"x": 1}, msgpack.ExtType(1, b""))
DEPTH = 400  # msgpack packs up to 511 levels, and the value around the nest needs some of them.

_RAW = b"\0"
_ZSTD = b"\1"


class Mutator:
    """A seeded source of changes. It never alters what it is given."""

    def __init__(self, seed):
        self.dice = random.Random(seed)

    def value(self, value):
        """Return a changed copy. It is always something that `unpack` could have given."""
        for _ in range(self.dice.choice((1, 1, 1, 2, 3))):
            changed = self._change_a_node(value)
            try:
                value = unpack(pack(changed))
            except ValueError:  # Two nests have made it too deep to pack.
                break
        return value

    def packed(self, data):
        """Return the bytes of one msgpack value, changed. They may no longer be msgpack."""
        if self.dice.random() < 0.2:
            return self.bytes(data)
        return pack(self.value(unpack(data)))

    def bytes(self, data):
        """Return bytes with a bit flipped, a stretch overwritten or repeated, or their length changed."""
        dice = self.dice
        start = dice.randrange(len(data) + 1)
        end = start + dice.choice((1, 1, 2, 8))
        head, middle, tail = data[:start], data[start:end], data[end:]
        bit = 1 << dice.randrange(8)
        return dice.choice(
            (
                head + bytes(byte ^ bit for byte in middle) + tail,
                head + bytes((byte + 1) % 256 for byte in middle) + tail,
                head + dice.randbytes(len(middle)) + tail,
                head + dice.choice((b"\0", b"\xff")) * len(middle) + tail,
                head + middle * 2 + tail,
                head + tail,
                head,
                data + dice.randbytes(1),
            )
        )

    def _change_a_node(self, value):
        nodes = list(_nodes(value))
        # Picking a depth first keeps one long array from taking nearly all the changes.
        depth = self.dice.choice(sorted({len(path) for path, _ in nodes}))
        candidates = [(path, node) for path, node in nodes if len(path) == depth]
        if self.dice.random() < 0.5:
            candidates = nodes
        path, node = self.dice.choice(candidates)
        _, other = self.dice.choice(nodes)
        roll = self.dice.random()
        if roll < 0.6:
            replacement = self._similar(node, other)
        elif roll < 0.75:
            replacement = other
        else:
            replacement = self._anything()
        return _replaced(value, path, replacement)

    def _anything(self):
        if self.dice.random() < 0.03:
            nest = ()
            for _ in range(DEPTH):
                nest = (nest,)
            return nest
        sort = self.dice.choice((INTEGERS, FLOATS, TEXTS, BYTES, CONTAINERS, (None, True, False)))
        return self.dice.choice(sort)

    def _similar(self, node, other):
        """Return a value of the same type, where the type has others."""
        dice = self.dice
        if type(node) is bool:
            return not node
        if type(node) is int:
            nearby = min(max(node + dice.choice((-2, -1, 1, 2, 100)), min(INTEGERS)), max(INTEGERS))
            return dice.choice((nearby, nearby, dice.choice(INTEGERS)))
        if type(node) is float:
            return dice.choice((-node, *FLOATS))
        if type(node) is str:
            return dice.choice((node[1:], node * 2, node.encode(), *TEXTS))
        if type(node) is bytes:
            return self.bytes(node)
        if type(node) is tuple:
            return self._similar_array(node, other)
        if type(node) is dict:
            return self._similar_map(node, other)
        return self._anything()

    def _similar_array(self, array, other):
        place = self.dice.randrange(len(array) + 1)
        head, item, tail = array[:place], array[place : place + 1], array[place + 1 :]
        return self.dice.choice(
            (head + tail, head + item * 2 + tail, (*head, other, *item, *tail), head, array[::-1], array * 2)
        )

    def _similar_map(self, mapping, other):
        changed = dict(mapping)
        keys = list(mapping)
        roll = self.dice.random()
        if keys and roll < 0.7:
            other = changed.pop(self.dice.choice(keys))
        if roll > 0.35:  # So an entry is dropped, given another key, or added.
            changed[self.dice.choice((*keys * 3, *TEXTS, b"x"))] = other
        return changed


class _Inside:
    """A step of a path that goes into bytes, to the value that is packed after `prefix`."""

    def __init__(self, prefix, value):
        self.prefix = prefix
        self.value = value


def _inside(data):
    """Return the step into bytes that hold a section or a packed container, or else None."""
    try:
        if data[:1] == _ZSTD:
            step = _Inside(_RAW, unpack(decompress(data[1:], SECTION_BYTES_MAX)))
        elif data[:1] == _RAW:
            step = _Inside(_RAW, unpack(data[1:]))
        else:
            step = _Inside(b"", unpack(data))
    except Malformed:
        return None
    return step if type(step.value) in (tuple, dict) else None


def _nodes(value, path=()):
    """Yield the path to each node of a value, and the node. It does not go far down a nest."""
    yield path, value
    if len(path) >= 16:
        return
    if type(value) is tuple:
        for place, item in enumerate(value):
            yield from _nodes(item, (*path, place))
    elif type(value) is dict:
        for key, item in value.items():
            yield from _nodes(item, (*path, key))
    elif type(value) is bytes:
        step = _inside(value)
        if step is not None:
            yield from _nodes(step.value, (*path, step))


def _replaced(value, path, replacement):
    if not path:
        return replacement
    step, rest = path[0], path[1:]
    if isinstance(step, _Inside):
        changed = _replaced(step.value, rest, replacement)
        try:
            return step.prefix + pack(changed)
        except ValueError:  # Too deep to pack.
            return value
    if type(value) is dict:
        return value | {step: _replaced(value[step], rest, replacement)}
    return (*value[:step], _replaced(value[step], rest, replacement), *value[step + 1 :])
