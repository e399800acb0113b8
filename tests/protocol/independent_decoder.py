"""A decoder of everything that a truetick server sends.

It is written from docs/protocol.md alone and shares no code with the engine, so it tests that the page is
enough, and shows how a client can begin. It is meant to be read: it is not fast, and it trusts the server.

Make a `Decoder`, give each WebSocket message to `feed`, and read its attributes.
"""

import math
import struct

import msgpack
import zstandard

VERSION = 1

WELCOME = 16
SNAPSHOT = 17
REFUSAL = 18
MISMATCH = 19
GOODBYE = 20
PACE = 21
RELOAD = 22
PLACES = 23

# In a section, this stands in place of a table's number before the ids that were born and that died.
FATES = -1

FLOAT_TYPES = ("Float", "Angle", "Axis")
BOOL_TYPES = ("Bool", "Button", "Press")
NUMERIC_TYPES = (*FLOAT_TYPES, *BOOL_TYPES, "Int", "Timer", "Ref", "Choice")
EXTRA_TYPES = ("Text", "Value", "List", "Dict", "Array")

# The `struct` format of one cell of an Array, by its dtype.
CELL_FORMATS = {
    "bool": "?",
    "int8": "b",
    "int16": "h",
    "int32": "i",
    "int64": "q",
    "uint8": "B",
    "uint16": "H",
    "uint32": "I",
    "uint64": "Q",
    "float16": "e",
    "float32": "f",
    "float64": "d",
}

# The columns that the schema does not list.
OWNER_FIELDS = {"owner": {"type": "Int", "visible": "all"}}
PLAYER_FIELDS = {
    "connected": {"type": "Bool", "visible": "all"},
    "name": {"type": "Text", "visible": "all"},
}


def add64(a, b):
    """Add as signed 64-bit integers do, wrapping round."""
    return (a + b + 2**63) % 2**64 - 2**63


def unzigzag(stored):
    """Turn 0, 1, 2, 3, 4 back into 0, -1, 1, -2, 2."""
    if stored % 2 == 0:
        return stored // 2
    return -((stored + 1) // 2)


def read_planes(data, line_count, count):
    """Return `line_count` lines of `count` integers each."""
    lines = []
    offset = line_count
    for width in data[:line_count]:
        block = data[offset : offset + width * count]
        offset += width * count
        line = []
        for index in range(count):
            # The bytes of one integer lie `count` apart, lowest first.
            stored = int.from_bytes(block[index::count], "little")
            line.append(unzigzag(stored))
        lines.append(line)
    if offset != len(data):
        raise ValueError("planes of the wrong size")
    return lines


def read_run(run):
    """Return the integers of a run."""
    count, item, planes = run
    steps = read_planes(planes, 1, count)[0]
    items = []
    for step in steps:
        item += step
        items.append(item)
    return items


def read_section(section):
    """Return a section's pairs, as a dict from each table's number to its parts."""
    body = section[1:]
    if section[0] == 1:
        body = zstandard.ZstdDecompressor().decompress(body)
    elif section[0] != 0:
        raise ValueError("a section that is neither raw nor zstd")
    return dict(msgpack.unpackb(body))


def nest(cells, shape):
    """Fold a flat list into nested lists, with the last index changing fastest."""
    if not shape:
        return cells[0]
    stride = math.prod(shape[1:])
    items = []
    for index in range(shape[0]):
        start = index * stride
        items.append(nest(cells[start : start + stride], shape[1:]))
    return items


class Field:
    """One field of the schema, which turns what was sent into a Python value."""

    def __init__(self, name, description, settings):
        self.name = name
        self.type = description["type"]
        self.visible = description["visible"]
        self.names = description.get("names")
        self.precision = description.get("precision")
        self.wrap = description.get("wrap")
        self.min = description.get("min")
        self.max = description.get("max")
        if self.type == "Angle":
            self.wrap = math.tau
        elif self.type == "Axis":
            self.precision = 1 / 256
            self.min = -1.0
            self.max = 1.0
        elif self.type == "Array":
            self.shape = []
            for size in description["shape"]:
                if isinstance(size, str):
                    size = settings[size]
                self.shape.append(size)
            cell_format = CELL_FORMATS[description["dtype"]]
            self.layout = struct.Struct(f"<{math.prod(self.shape)}{cell_format}")
        elif self.type == "List":
            self.item = Field(name, description["item"], settings)
        elif self.type == "Dict":
            self.key = Field(name, description["key"], settings)
            self.value = Field(name, description["value"], settings)
        elif self.type not in NUMERIC_TYPES + EXTRA_TYPES:
            raise ValueError(f"the field {name} has the unknown type {self.type}")

    def blank(self):
        """Return the plain value with which an extra column starts."""
        if self.type == "Array":
            return bytes(self.layout.size)
        return None

    def from_plain(self, plain):
        """Return the value that a plain value stands for."""
        if plain is None:  # That is how an extra column starts.
            return None
        if self.type == "Choice":
            return self.names[plain]
        if self.type == "Array":
            return nest(self.layout.unpack(plain), self.shape)
        if self.type == "List":
            return [self.item.from_plain(item) for item in plain]
        if self.type == "Dict":  # It is left as pairs, so that the order is compared too.
            return [[self.key.from_plain(key), self.value.from_plain(value)] for key, value in plain]
        return plain

    def from_number(self, number, exact):
        """Return the value that a numeric column's number stands for. An exact float is sent as its bits."""
        if self.type in ("Int", "Timer", "Ref"):
            return number
        if self.type in BOOL_TYPES:
            return number != 0
        if self.type == "Choice":
            return self.names[number]
        if exact:
            bits = struct.pack("<q", number)
            return struct.unpack("<d", bits)[0]
        if self.wrap is not None:
            steps = max(1, round(min(self.wrap / self.precision, 2**52)))
            return number * (self.wrap / steps)
        value = number * self.precision
        if self.min is not None:
            value = max(value, self.min)
        if self.max is not None:
            value = min(value, self.max)
        return value


def read_fields(descriptions, settings):
    """Return a class's fields in order, without those that stay on the server."""
    fields = []
    for name, description in descriptions.items():
        if description["visible"] != "server":
            fields.append(Field(name, description, settings))
    return fields


def read_plain_values(fields, plain_values):
    """Return the values of an event or a private row, by name."""
    values = {}
    for field, plain in zip(fields, plain_values, strict=True):
        values[field.name] = field.from_plain(plain)
    return values


class Row:
    """What is kept of one entity or player between snapshots."""

    def __init__(self, row_id, numbers, extras):
        self.id = row_id
        self.numbers = numbers
        self.slopes = [0] * len(numbers)
        self.extras = extras


class Table:
    """The rows of one kind, or of the players, in ascending order of id."""

    def __init__(self, fields, predicted):
        self.rows = []
        self.exact = predicted == "all"
        self.numeric_columns = []
        self.extra_columns = []
        self.private_fields = []
        for field in fields:
            if field.visible == "owner":
                self.private_fields.append(field)
            elif field.type in EXTRA_TYPES:
                self.extra_columns.append(field)
            else:
                self.numeric_columns.append(field)
                if predicted == "owner" and field.type in FLOAT_TYPES:
                    self.private_fields.append(field)

    def apply(self, parts, tick):
        """Apply one snapshot's parts in the protocol's order, and return its starts and its ends."""
        numbers_before = self.copy_numbers()
        if "gone" in parts:
            self.remove_rows(parts["gone"])
        if "new" in parts:
            self.add_rows(parts["new"])
        self.advance(parts.get("miss"))
        if "extra" in parts:
            self.apply_extra(parts["extra"], self.rows)
        if "slope" in parts:
            self.replace_slopes(parts["slope"])
        starts = self.read_marks(parts.get("starts"), self.copy_numbers(), tick)
        ends = self.read_marks(parts.get("ends"), numbers_before, tick)
        return starts, ends

    def copy_numbers(self):
        """Return each row's numbers as they now stand, by id."""
        return {row.id: list(row.numbers) for row in self.rows}

    def make_row(self, row_id, numbers):
        """Return a row with these numbers, no slopes and blank extra columns."""
        extras = [field.blank() for field in self.extra_columns]
        return Row(row_id, numbers, extras)

    def remove_rows(self, gone):
        """Step 1: remove the rows at some positions."""
        for position in sorted(read_run(gone), reverse=True):
            del self.rows[position]

    def add_rows(self, new):
        """Step 2: add rows, and put the table back in order."""
        run, planes = new
        ids = read_run(run)
        lines = read_planes(planes, len(self.numeric_columns), len(ids))
        for index, row_id in enumerate(ids):
            numbers = [line[index] for line in lines]
            self.rows.append(self.make_row(row_id, numbers))
        self.rows.sort(key=lambda row: row.id)

    def advance(self, planes):
        """Steps 3 and 4: move every number by its slope, and by what that guess missed."""
        if planes is None:
            # Widths of 0 make every line all zeros.
            planes = bytes(len(self.numeric_columns))
        misses = read_planes(planes, len(self.numeric_columns), len(self.rows))
        for column, field in enumerate(self.numeric_columns):
            for position, row in enumerate(self.rows):
                change = add64(row.slopes[column], misses[column][position])
                row.numbers[column] = add64(row.numbers[column], change)
                if field.type in FLOAT_TYPES:
                    row.slopes[column] = change

    def apply_extra(self, extra, rows):
        """Step 5: change the extra columns of some rows."""
        for column, field in enumerate(self.extra_columns):
            changes = extra[column]
            if changes is None:
                continue
            if field.type == "Array":
                size = field.layout.size
                for position, row in enumerate(rows):
                    mask = changes[position * size : (position + 1) * size]
                    pairs = zip(row.extras[column], mask, strict=True)
                    row.extras[column] = bytes(old ^ flips for old, flips in pairs)
            else:
                for position, plain in changes:
                    rows[position].extras[column] = plain

    def replace_slopes(self, planes):
        """Step 6: replace every slope."""
        lines = read_planes(planes, len(self.numeric_columns), len(self.rows))
        for position, row in enumerate(self.rows):
            row.slopes = [line[position] for line in lines]

    def read_marks(self, part, base_numbers, tick):
        """Step 7: return the starts or the ends, whose numbers are differences from `base_numbers`."""
        if part is None:
            return []
        run, planes, extra = part
        ids = read_run(run)
        lines = read_planes(planes, 1 + len(self.numeric_columns), len(ids))
        ages = lines[0]
        differences = lines[1:]
        zeros = [0] * len(self.numeric_columns)
        rows = []
        for index, row_id in enumerate(ids):
            numbers = []
            for base, line in zip(base_numbers.get(row_id, zeros), differences, strict=True):
                numbers.append(add64(base, line[index]))
            rows.append(self.make_row(row_id, numbers))
        if extra is not None:
            self.apply_extra(extra, rows)
        marks = []
        for row, age in zip(rows, ages, strict=True):
            marks.append({"id": row.id, "tick": tick - age, "values": self.row_values(row)})
        return marks

    def row_values(self, row):
        """Return one row's public values, by name."""
        values = read_plain_values(self.extra_columns, row.extras)
        for field, number in zip(self.numeric_columns, row.numbers, strict=True):
            values[field.name] = field.from_number(number, self.exact)
        return values

    def values(self):
        """Return every row's public values, by id."""
        return {row.id: self.row_values(row) for row in self.rows}


class Decoder:
    """What one client knows, from the messages that it has been fed."""

    def __init__(self):
        # The connection.
        self.player = None
        self.refusals = []
        self.closed = None
        self.server_game = None
        self.server_schema = None
        self.speed = 1.0
        self.paused = False
        self.reload_epoch = None
        self.places = []

        # The last snapshot.
        self.tick = None
        self.players = {}
        self.entities = {}
        self.events = []
        self.starts = {}
        self.ends = {}
        self.born = []
        self.died = []

        # What is needed to decode the next message.
        self._kind_names = []
        self._event_types = []
        self._tables = []
        self._private_rows = []
        self._refused_numbers = set()

    def feed(self, data):
        """Take in one message from the server."""
        number, *items = msgpack.unpackb(data)
        if number == WELCOME:
            self._take_welcome(*items)
        elif number == SNAPSHOT:
            self._take_snapshot(*items)
        elif number == REFUSAL:
            self._take_refusal(*items)
        elif number == MISMATCH:
            self.server_game = items[0]
            self.server_schema = items[1]
        elif number == GOODBYE:
            self.closed = items
        elif number == PACE:
            self.speed = items[2]
            self.paused = items[3]
        elif number == RELOAD:
            self.reload_epoch = items[0]
        elif number == PLACES:
            self.places = items[0].split()
        else:
            raise ValueError(f"unknown message {number}")

    def _take_welcome(self, version, welcome):
        """Start afresh, with an empty table for each kind and a last one for the players."""
        if version != VERSION:
            raise ValueError(f"unknown protocol version {version}")
        schema = welcome["schema"]
        settings = welcome["settings"]
        self.player = welcome["player"]
        self.server_game = welcome["game"]["name"]
        self.server_schema = schema
        self.reload_epoch = None
        self._private_rows = []
        if not welcome["returning"]:
            self._refused_numbers = set()

        self._kind_names = []
        self._tables = []
        for kind in schema["entities"]:
            fields = read_fields(OWNER_FIELDS | kind["fields"], settings)
            self._kind_names.append(kind["name"])
            self._tables.append(Table(fields, kind["predicted"]))
        self._tables.append(Table(read_fields(PLAYER_FIELDS, settings), None))

        self._event_types = []
        for event_type in schema["events"]:
            fields = read_fields(event_type["fields"], settings)
            self._event_types.append((event_type["name"], fields))

    def _take_refusal(self, number, reason):
        """Note a refusal, unless the server is repeating it after a reconnection."""
        if number not in self._refused_numbers:
            self._refused_numbers.add(number)
            self.refusals.append([number, reason])

    def _take_snapshot(self, tick, slip, cost, control_ids, sync, sections, shared_events, trailer):
        """Decode the section, lay the private rows over the result, and collect the events."""
        private_rows = trailer[0]
        own_events = trailer[1]
        self.tick = tick
        if sync:
            for table in self._tables:
                table.rows = []
        self._take_section(read_section(sections[0]))
        if private_rows is not None:
            self._private_rows = private_rows
        self._lay_private_rows()
        self._take_events(shared_events + own_events)

    def _take_section(self, section):
        """Bring each listed table up to date, and work out the values of them all."""
        self.entities = {}
        self.starts = {}
        self.ends = {}
        for index, name in enumerate(self._kind_names):
            table = self._tables[index]
            starts = []
            ends = []
            if index in section:
                starts, ends = table.apply(section[index], self.tick)
            self.entities[name] = table.values()
            self.starts[name] = starts
            self.ends[name] = ends

        index = len(self._kind_names)
        table = self._tables[index]
        if index in section:
            table.apply(section[index], self.tick)
        self.players = table.values()

        fates = section.get(FATES, [[], []])
        self.born = fates[0]
        self.died = fates[1]

    def _lay_private_rows(self):
        """Lay the private rows over the values, leaving the tables' numbers alone."""
        for kind, entity_id, *plain_values in self._private_rows:
            entities = self.entities[self._kind_names[kind]]
            if entity_id in entities:
                fields = self._tables[kind].private_fields
                entities[entity_id].update(read_plain_values(fields, plain_values))

    def _take_events(self, events):
        """Name the events and their values, in the order in which they happened."""
        self.events = []
        for tick, _order, index, plain_values, _in_control in sorted(events, key=lambda event: event[:2]):
            name, fields = self._event_types[index]
            values = read_plain_values(fields, plain_values)
            self.events.append({"tick": tick, "type": name, "values": values})
