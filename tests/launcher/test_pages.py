"""What the title screen's pages do, with no window and no network."""

import json

import pytest

from truetick_client.app.ending import ending_of
from truetick_client.launcher.menu import Key
from truetick_client.launcher.plans import Host, Join

from tests.launcher.driving import SERVER, Tunable, choose, enter, go_to, labels, title_in

DEFAULTS = {"track": "grass", "night": False, "laps": 3, "grip": 0.5, "motto": "go"}


def test_hosting_is_open_to_others_only_when_asked_each_time(tmp_path):
    title = title_in(tmp_path)
    choose(title, "Host a game")
    assert "Password" not in labels(title)
    choose(title, "Start")
    assert title.plan == Host(False, {}, 8765)

    title.ended(ending_of("left"))
    choose(title, "Host a game", "Who can join")
    enter(title, "Password", " sesame ")
    choose(title, "Start")
    assert title.plan == Host(True, {}, 8765, "sesame")

    title.ended(ending_of("left"))
    title = title_in(tmp_path)
    choose(title, "Host a game", "Start")
    assert not title.plan.is_open


def test_whoever_opens_a_room_chooses_the_players_settings_and_no_others(tmp_path):
    title = title_in(tmp_path, Tunable, SERVER)
    choose(title, "New private room")
    assert labels(title) == ["Track", "Night", "Laps", "Grip", "Motto", "Open the room", "Back"]
    choose(title, "Track", "Night")
    for label, presses in (("Laps", 9), ("Grip", 2)):
        go_to(title, label)
        for _ in range(presses):
            title.menu.press(Key.RIGHT)
    enter(title, "Motto", "速く")
    choose(title, "Open the room")
    chosen = {"track": "deep_sand", "night": True, "laps": 5, "grip": 0.7, "motto": "速く"}
    assert title.plan == Join(SERVER, private=True, settings=chosen)


@pytest.mark.parametrize("typed", ["", "9", "two", "2.5", "nan"])
def test_a_setting_out_of_range_is_named_and_gets_the_focus(tmp_path, typed):
    title = title_in(tmp_path, Tunable)
    choose(title, "Host a game")
    enter(title, "Laps", typed)
    choose(title, "Start")
    assert not title.has_choice
    assert (title.menu.focus.label, title.menu.message) == (
        "Laps",
        "Laps must be a whole number from 1 to 5.",
    )


def test_a_number_may_have_a_decimal_comma(tmp_path):
    title = title_in(tmp_path, Tunable)
    choose(title, "Host a game")
    enter(title, "Grip", "0,25")
    choose(title, "Start")
    assert title.plan.settings == DEFAULTS | {"grip": 0.25}


def test_with_a_server_nobody_types_an_address(tmp_path):
    title = title_in(tmp_path, server=SERVER)
    assert labels(title) == ["Your name", "Quick match", "New private room", "Enter a code", "Quit"]
    choose(title, "Quick match")
    assert title.plan == Join(SERVER, any_room=True)
    title.ended(ending_of("full"))
    choose(title, "New private room")
    assert title.plan == Join(SERVER, private=True, settings={})


def test_a_wrong_code_can_be_mended_where_it_was_typed(tmp_path):
    title = title_in(tmp_path, server=SERVER)
    choose(title, "Enter a code", "Join")
    assert not title.has_choice
    enter(title, "Code", "k7q f2m")
    assert title.plan == Join(SERVER, code="K7QF2M")
    wrong = ending_of("wrong_code")
    title.ended(wrong)
    assert (title.menu.focus.text, title.menu.message, title.menu.is_failure) == (
        "K7QF2M",
        wrong.reason,
        True,
    )


def test_a_password_is_asked_for_when_wanted_and_goes_only_to_its_server(tmp_path):
    title = title_in(tmp_path)
    choose(title, "Join a game")
    enter(title, "Address", "10.0.0.1")
    assert title.plan == Join("10.0.0.1")
    for typed in ("wrong", "sesame"):
        title.ended(ending_of("password"))
        enter(title, "Password", typed)
        assert title.plan == Join("10.0.0.1", password=typed)
    title.began(title.plan)
    assert "sesame" not in (tmp_path / "launch.json").read_text()

    for address, password in (("10.0.0.1", "sesame"), ("10.0.0.2", None)):
        title.ended(ending_of("left"))
        choose(title, "Join a game")
        enter(title, "Address", address)
        assert title.plan == Join(address, password=password)


def test_escape_alone_never_quits(tmp_path):
    title = title_in(tmp_path)
    choose(title, "Join a game")
    for _ in range(5):
        title.menu.press(Key.BACK)
    assert not title.has_choice
    title.menu.press(Key.CHOOSE)
    assert title.wants_to_quit


def test_the_name_and_address_are_there_next_time(tmp_path):
    title = title_in(tmp_path)
    assert title.menu.focus.label == "Your name"
    enter(title, "Your name", "Zoë 太郎")
    choose(title, "Join a game")
    enter(title, "Address", "join 10.0.0.1:9000!")
    title.ended(ending_of("nobody_there"))

    title = title_in(tmp_path)
    assert (title.name, title.menu.focus.label) == ("Zoë 太郎", "Host a game")
    choose(title, "Join a game", "Join")
    assert title.plan == Join("10.0.0.1:9000")


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\xff\x00",
        b"[1]",
        b"[" * 60_000,
        b'{"name": 5, "address": null, "unfinished": {"address": 1}}',
        b'{"name": "\\ud800\\u0000", "unfinished": {"is_open": true, "settings": {}, "port": 99999}}',
    ],
    ids=range(6),
)
def test_a_damaged_memory_costs_only_what_it_held(tmp_path, data):
    (tmp_path / "launch.json").write_bytes(data)
    title = title_in(tmp_path)
    assert (title.name, labels(title)) == ("", ["Your name", "Host a game", "Join a game", "Quit"])
    enter(title, "Your name", "ann")
    title.remember()
    assert title_in(tmp_path).name == "ann"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_memory_that_an_editor_has_saved_is_read(tmp_path, encoding):
    (tmp_path / "launch.json").write_text('{"name": "Zoë"}', encoding=encoding)
    assert title_in(tmp_path).name == "Zoë"


def test_a_memory_that_cannot_be_written_costs_only_that(tmp_path):
    (tmp_path / "file").write_text("")
    title = title_in(tmp_path / "file")
    choose(title, "Host a game", "Start")
    title.began(title.plan)
    title.ended(ending_of("left"))
    assert title.menu.message == ending_of("left").reason


@pytest.mark.parametrize("plan", [Join(SERVER, code="K7QF2M"), Join(SERVER, any_room=True)])
def test_only_a_program_that_died_offers_to_rejoin(tmp_path, plan):
    title_in(tmp_path, server=SERVER).began(plan)
    assert "Rejoin your game" not in labels(title_in(tmp_path, server="wss://other.example.com"))
    title = title_in(tmp_path, server=SERVER)
    title.menu.press(Key.CHOOSE)
    assert title.plan == plan
    title.ended(ending_of("left"))
    assert "Rejoin your game" not in labels(title) + labels(title_in(tmp_path, server=SERVER))


def test_a_host_that_died_resumes_as_it_was_but_never_without_its_password(tmp_path):
    plan = Host(True, DEFAULTS | {"laps": 5, "night": True}, 40123, "sesame")
    title_in(tmp_path, Tunable).began(plan)
    assert "sesame" not in (tmp_path / "launch.json").read_text()
    title = title_in(tmp_path, Tunable)
    choose(title, "Resume your game")
    assert not title.has_choice
    enter(title, "Password", "sesame")
    choose(title, "Start")
    assert title.plan == plan


def test_settings_that_the_rules_no_longer_allow_are_not_resumed(tmp_path):
    unfinished = {
        "is_open": False,
        "settings": {"laps": 99, "gone": 1, "track": [], "night": True},
        "port": 9000,
    }
    (tmp_path / "launch.json").write_text(json.dumps({"unfinished": unfinished}))
    title = title_in(tmp_path, Tunable)
    choose(title, "Resume your game")
    assert title.plan == Host(False, DEFAULTS | {"night": True}, 9000)
