"""The server's own commands, on the virtual clock, and as an operator types them."""

import pytest

import truetick as tt
from truetick.loading.rules import load_rules
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.requests import Pause, Step
from truetick.testing import Rig
from truetick_server.http.typed_commands import typed_command

from tests.service.post import Add, Box, Colour, Do, Paint, Post, Said, Say


def test_they_run_in_order_as_player_0_and_replay(tmp_path, verified):
    rig = Rig(Post, record=tmp_path / "a.ttr", _limits=Limits(commands_per_tick_max=2))
    for amount in (1, 2, -1, 3, 4):
        rig.send(Add(amount=amount))
    rig.run(1.5 / 60)
    assert (rig.world.one(Box).total, rig.world.one(Box).sender) == (12, 0)
    rig.run(0.1)
    assert rig.world.one(Box).total == 1234
    ((player, command, reason),) = rig.refusals
    assert (player, command, reason.startswith("it only adds")) == (0, Add(amount=-1), True)
    rig.close()
    assert verified(tmp_path / "a.ttr", Post) > 5


def test_a_rig_shows_server_events_and_its_clients_get_none():
    rig = Rig(Post)
    ann = rig.join("ann")
    rig.run(0.3)
    ann.send(Say(what="hi", times=2))
    rig.run(0.3)
    assert list(rig.events) == [Said(player=1, what="hi"), Said(player=1, what="hi", number=1)]
    assert not ann.events


def test_a_client_cannot_send_one():
    rig = Rig(Post)
    ann = rig.join("ann")
    rig.run(0.3)
    with pytest.raises(tt.TruetickError, match="server"):
        ann.send(Add(amount=1))
    rig.run(0.3)
    assert (rig.world.one(Box).total, ann.closed) == (0, None)


def test_what_cannot_be_queued_is_refused_at_once():
    rig = Rig(Post, _limits=Limits(server_commands_queued_max=2))
    with pytest.raises(tt.TruetickError, match="Say is a command for players"):
        rig.send(Say())
    with pytest.raises(tt.TruetickError, match="not one of the game's commands"):
        rig.send(Add)
    rig.send(Add(amount=1))
    rig.send(Do(what="end"))
    with pytest.raises(tt.TruetickError, match="2 of the server's commands waiting"):
        rig.send(Add(amount=2))
    rig.run(0.1)
    with pytest.raises(tt.TruetickError, match="the game has ended"):
        rig.send(Add(amount=3))
    assert (rig.world.one(Box).total, list(rig.events)) == (1, [Said(what="ended")])


def test_in_a_paused_room_one_waits_for_a_step_and_can_be_taken_back():
    rig = Rig(Post)
    room = rig._server.room
    room.request(Pause())
    rig.send(Add(amount=1))
    room.withdraw_command(room.send_command(Add(amount=2)))
    rig.run(1)
    assert rig.world.one(Box).total == 0
    room.request(Step())
    rig.run(1)
    assert rig.world.one(Box).total == 1


@pytest.mark.parametrize(
    ("words", "command"),
    [
        (["Add"], Add()),
        (["add", "Amount= -5 "], Add(amount=-5)),
        (["Add", "amount=1_000"], Add(amount=1000)),
        (["Add", "amount=05"], Add(amount=5)),
        (["Add", "amount=5.0"], Add(amount=5)),
        (["Paint", "colour=blue", "wet=Yes", "width=.5"], Paint(colour=Colour.BLUE, wet=True, width=0.5)),
        (["Paint", "colour=Colour.BLUE", "node= 1=2 "], Paint(colour=Colour.BLUE, node=" 1=2 ")),
        (["Paint", "extra=[1, true, null]", "grid=1,2"], Paint(extra=(1, True, None), grid=(1, 2))),
        (["Paint", "extra=('a', None)"], Paint(extra=("a", None))),
        (["Paint", "extra=two words"], Paint(extra="two words")),
    ],
)
def test_values_are_read_as_people_type_them(words, command):
    assert typed_command(load_rules(Post).schema, words[0], words[1:]) == command


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["Ad"], "Did you mean 'Add'"),
        (["Say"], "a command for players"),
        (["Add", "5"], "FIELD=VALUE"),
        (["Add", "=5"], "FIELD=VALUE"),
        (["Add", "amont=5"], "Did you mean 'amount'"),
        (["Add", "amount=1", "amount=2"], "given twice"),
        (["Add", "amount="], "Add.amount takes a whole number"),
        (["Add", "amount=1.5"], "Add.amount takes a whole number"),
        (["Add", "amount=nan"], "Add.amount takes a whole number"),
        (["Add", "amount=1001"], "at most 1000"),
        (["Paint", "colour=green"], "one of RED, BLUE"),
        (["Paint", "wet=maybe"], "True or False"),
        (["Paint", "width=inf"], "a finite number"),
        (["Paint", "grid=[1, 2, 3]"], "Paint.grid"),
        (["Paint", "grid=many"], "Paint.grid"),
        (["Paint", "extra={1: 2}"], "Paint.extra cannot hold"),
    ],
)
def test_a_slip_in_typing_is_named(words, cause):
    with pytest.raises(tt.TruetickError, match=cause):
        typed_command(load_rules(Post).schema, words[0], words[1:])
