"""docs/protocol.md says what the code does: its examples are real bytes, and its tables leave nothing out."""

import enum
import json
import re
import struct
from dataclasses import replace
from pathlib import Path

import msgpack
import pytest
from xxhash import xxh3_64_hexdigest

import truetick as tt
from truetick.codec.snapshot import SnapshotDecoder
from truetick.errors import Malformed
from truetick.games import pong
from truetick.protocol import from_server, messages
from truetick.rules.schema import Schema
from truetick.testing import Rig

from tests.agents.stepped import Stepped
from tests.protocol.spec_examples import Conversation, Keys, Race, encode_table, examples, wiretap

PAGE = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text(encoding="utf-8")


def shown_examples():
    """The bytes of each `hex` block, by its name. On each line, two spaces end the bytes."""
    shown = {}
    for name, block in re.findall(r"```hex (\S+)\n(.*?)```", PAGE, re.DOTALL):
        assert name not in shown
        shown[name] = b"".join(bytes.fromhex(line.partition("  ")[0]) for line in block.splitlines())
    return shown


def table(heading, first_column):
    """The rows of the first table after that heading that has that first column, as lists of cells."""
    text = PAGE[PAGE.index(f"# {heading}\n") :]
    text = text[text.index(f"\n| {first_column} |") :].strip()
    lines = text.partition("\n\n")[0].splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def quoted(cell):
    return re.findall(r"`([^`]+)`", cell)


def test_each_example_is_what_the_real_encoders_give():
    shown = shown_examples()
    # Our own client words these two differently, so the next test gives them to a server instead.
    del shown["hello"], shown["pong-input"]
    assert shown == examples()


def test_a_server_accepts_the_hello_and_the_input_for_pong():
    shown = shown_examples()
    substitutes = {messages.HELLO: shown["hello"], messages.INPUT: shown["pong-input"]}

    def substitute(data):
        number = msgpack.unpackb(data)[0]
        if number in (messages.HELLO, messages.INPUT):
            return substitutes.pop(number, None)
        return data

    with wiretap(substitute):
        rig = Rig("pong")
        rig.join("not ann")
        rig.run(6.5 * rig.world.dt)
        paddle = rig.world.one(pong.Paddle)
        assert (rig.world.tick, paddle.y) == (6, pong.HEIGHT / 2)
        rig.run(rig.world.dt)
    assert paddle.y == pong.HEIGHT / 2 + 360 * rig.world.dt
    assert rig.world.players[1].name == "ann"


def test_the_example_schema_and_its_fingerprint_are_those_of_the_game():
    (text,) = re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL)
    # Comparing the packed bytes also compares the order of keys, and tells 0 from 0.0.
    packed = msgpack.packb(json.loads(text))
    assert packed == msgpack.packb(Schema.of(Race).describe())
    assert packed in Conversation(Race).message(messages.WELCOME)
    assert xxh3_64_hexdigest(packed) == Schema.of(Race).fingerprint()
    assert f"fingerprint is `{xxh3_64_hexdigest(packed)}`" in PAGE


def test_every_field_type_is_listed_with_its_keys_in_order():
    fields = [
        *(make() for make in (tt.Float, tt.Angle, tt.Axis, tt.Int, tt.Bool, tt.Button, tt.Press, tt.Value)),
        tt.Choice(enum.Enum("Side", "LEFT RIGHT")),
        tt.Text(1),
        tt.Timer(),
        tt.Ref("Thing"),
        tt.Array(1),
        tt.List(tt.Int(), 1),
        tt.Dict(tt.Int(), tt.Int(), 1),
    ]
    kind = type("Thing", (tt.Entity,), {f"field{place}": field for place, field in enumerate(fields)})
    (described,) = Schema(Keys, (kind,), (), ()).describe()["entities"]
    real = {field["type"]: list(field) for field in described["fields"].values()}
    listed = {
        quoted(name)[0]: ["type", "visible", *quoted(keys)]
        for name, keys, _ in table("Field types", "`type`")
    }
    assert listed == real

    field_base = tt.Value.__base__
    exports = {name: getattr(tt, name) for name in tt.__all__}
    assert set(real) == {
        name
        for name, export in exports.items()
        if isinstance(export, type) and issubclass(export, field_base)
    }


def test_every_key_of_the_welcome_is_listed_in_order():
    data = Conversation(Race).message(messages.WELCOME)
    in_private = replace(
        from_server.decode_message(data), code="K7QF2M", frames=from_server.FramesTerms(1, 1), lockstep=True
    )
    listed = [quoted(row[0])[0] for row in table("16, welcome", "Key")]
    assert listed == list(msgpack.unpackb(in_private.encode())[2])
    assert [key for key in listed if key not in ("code", "frames", "lockstep")] == list(
        msgpack.unpackb(data)[2]
    )


def test_every_close_code_is_listed():
    too_large = 1009  # The WebSocket layer sends this one, so it is not among ours.
    assert [int(row[0]) for row in table("Closing", "Code")] == sorted([*messages.Close, too_large])


def test_every_message_is_listed_under_its_number():
    rows = table("Messages from the client", "Number") + table("Messages from the server", "Number")
    listed = {re.match(r"\[(\w+)\]", name)[1]: int(number) for number, name, _ in rows}
    assert listed == {
        "Hello": messages.HELLO,
        "Input": messages.INPUT,
        "Command": messages.COMMAND,
        "Seen": messages.SEEN,
        "Bookmark": messages.BOOKMARK,
        "Frames": messages.FRAMES,
        "Step": messages.STEP,
        "Welcome": messages.WELCOME,
        "Snapshot": messages.SNAPSHOT,
        "Refusal": messages.REFUSED,
        "Mismatch": messages.MISMATCH,
        "Goodbye": messages.BYE,
        "Pace": messages.PACE,
        "Reload": messages.RELOAD,
        "Places": messages.PLACES,
        "Outcome": messages.OUTCOME,
    }


def test_an_outcome_is_laid_out_as_the_page_says():
    room = Stepped(Race, 1)
    ann = room.join("ann")
    room.step({ann: None})
    ann.machine.step(Keys(honk=True))
    (step,) = ann.machine.outgoing()
    assert msgpack.unpackb(step) == [6, 1, [0, 1]]
    room.room.receive(ann.line, step, 0)
    room.settle()
    first, second = (msgpack.unpackb(data) for data in ann.heard if data[1] == messages.OUTCOME)
    ids, owners, lap, fuel = (struct.pack("<2q", *pair) for pair in ((1, 2), (0, 1), (0, 0), (0, 50)))
    cars = [ids, owners, struct.pack("<2d", 11, 1), msgpack.packb(["a", "b"]), lap, fuel]
    assert first == [24, 1, [cars], [[1, "ann", True]], [], False, [], []]
    assert second[:4] == [24, 2, [[None, None, struct.pack("<2d", 12, 2), None, None, None]], None]


def test_a_client_refuses_an_unknown_message_and_a_further_item():
    shown = shown_examples()
    names = ("snapshot", "refusal", "mismatch", "goodbye", "pace", "reload", "places")
    known = [msgpack.unpackb(shown[name]) for name in names]
    *snapshot, trailer = known[0]
    for unknown in [[25], [*snapshot, [*trailer, 0]], *([*message, 0] for message in known)]:
        with pytest.raises(Malformed):
            from_server.decode_message(msgpack.packb(unknown))


def test_a_client_ignores_an_unknown_key_part_and_table():
    data = Conversation(Race).message(messages.WELCOME)
    number, version, welcome = msgpack.unpackb(data)
    longer = msgpack.packb([number, version, welcome | {"unknown": 0}])
    assert from_server.decode_message(longer) == from_server.decode_message(data)

    cars, players = msgpack.unpackb(shown_examples()["sync"][1:])
    cars[1]["unknown"] = 0
    section = b"\0" + msgpack.packb([cars, players, [9, {}]])
    snapshot = SnapshotDecoder(Schema.of(Race), {}).decode(2, (section,), sync=True)
    assert snapshot.tables[0].rows["x"].tolist() == [12, 2]


def test_the_example_codes_are_those_that_a_client_sends():
    fields = {
        "`Axis`": tt.Axis(),
        "`Angle`": tt.Angle(),
        "`Float`, wrap 360": tt.Float(wrap=360),
        "`Float`, -10 to 10": tt.Float(min=-10, max=10),
        "`Float`, 0.1 to 100": tt.Float(min=0.1, max=100),
    }
    for label, value, code in table("Codes", "Example field"):
        controls = type("Controls", (tt.Input,), {"only": fields.pop(label)})
        assert controls(only=float(value))._codes() == (int(code),), label
    assert not fields


@pytest.mark.parametrize(
    ("label", "field", "predicted"),
    [
        ("`Float`, precision 0.25", tt.Float(precision=0.25), None),
        ("`Float`, precision 0.25, max 0.9", tt.Float(precision=0.25, max=0.9), None),
        ("`Float`, precision 3, wrap 10", tt.Float(precision=3, wrap=10), None),
        ("`Float`, predicted all", tt.Float(), "all"),
    ],
)
def test_an_example_number_stands_for_its_value(label, field, predicted):
    rows = {row[0]: row[1:] for row in table("From numbers to values", "Example column")}
    number, value = rows[label]
    as_a_float, decoded = encode_table({"x": field}, {"id": [1], "x": [float(value)]}, predicted=predicted)
    as_an_integer, _ = encode_table({"x": tt.Int()}, {"id": [1], "x": [int(number)]})
    assert as_a_float == as_an_integer
    assert decoded["x"].tolist() == [float(value)]


def test_links_within_the_page_lead_to_a_heading():
    headings = re.findall(r"^#+ (.*)$", PAGE, re.MULTILINE)
    anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
    assert set(re.findall(r"\]\(#([^)]+)\)", PAGE)) <= anchors
