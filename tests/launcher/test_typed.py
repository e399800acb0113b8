"""Names, addresses and codes, as people really type and paste them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetick.names import check_name
from truetick_client.launcher.typed import address_in, code_in, name_in
from truetick_client.transport.address import websocket_url


@pytest.mark.parametrize(
    "typed",
    [
        "192.168.1.20:9000",
        "  192.168.1.20:9000\t",
        "192.168.1.20 9000",
        "192.168.1.20 : 9000",
        "192.168.1.20;9000",
        "192.168.1.20.9000",
        "192,168,1,20:9000",
        "192. 168. 1. 20:9000",
        "192.168.001.020:9000",
        "192.168.1.20, port 9000",
        "192.168.1.20:9000/",
        "\uff11\uff19\uff12\u3002168\u30021\u300220\uff1a9000",
        "\u200e192.168.1.20:9000\u200b",
        "“192.168.1.20:9000”",
        "Join me at 192.168.1.20:9000. Be quick!",
        "IP:192.168.1.20:9000",
        "<http://192.168.1.20:9000/>",
        "WS://192.168.1.20:9000",
        "truetick play ws://192.168.1.20:9000 --game dots.py",
    ],
)
def test_these_are_all_one_address(typed):
    assert websocket_url(address_in(typed)) == "ws://192.168.1.20:9000/"


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("192.168.1.20", "ws://192.168.1.20:8765/"),
        ("192.168.1.20.", "ws://192.168.1.20:8765/"),
        ("inet 192.168.1.20/24", "ws://192.168.1.20:8765/"),
        ("192.168.1.20/rooms/red", "ws://192.168.1.20:8765/rooms/red"),
        ("localhost", "ws://localhost:8765/"),
        ("localhost 9000", "ws://localhost:9000/"),
        ("9000", "ws://localhost:9000/"),
        (":9000", "ws://localhost:9000/"),
        ("anns-pc.local", "ws://anns-pc.local:8765/"),
        ("come to game.example.com:9000!", "ws://game.example.com:9000/"),
        ("10.0.0.1.example.com", "ws://10.0.0.1.example.com:8765/"),
        ("wss://game.example.com.", "wss://game.example.com/"),
        ("[fd00::2]:9000", "ws://[fd00::2]:9000/"),
        ("::1", "ws://[::1]:8765/"),
    ],
)
def test_other_addresses(typed, url):
    assert websocket_url(address_in(typed)) == url


@pytest.mark.parametrize(
    "typed", ["", " ", "hello there", "192.168.1", "192.168.1.300", "1.2.3.4:99999", "?", "ws://", "a@b.c"]
)
def test_these_are_no_address(typed):
    assert address_in(typed) is None


@pytest.mark.parametrize(
    "typed",
    [
        "k7qf2m",
        " K7Q F2M ",
        "k7q\u2013f2m",
        "k 7 q f 2 m",
        "'K7QF2M'",
        "#K7QF2M.",
        "Code: k7q-f2m",
        "my code is K7Q F2M, hurry",
        "code please? K7QF2M",
        "others join with --code K7QF2M",
        "JOINME k7qf2m friend",
        "\u043a7qf2\u043c",
        "\uff2b7QF2M",
    ],
)
def test_these_are_all_one_code(typed):
    assert code_in(typed) == "K7QF2M"


@pytest.mark.parametrize("typed", ["acdefh", "the code is acdefh", "come to ACDEFH please"])
def test_a_code_may_have_no_digit(typed):
    assert code_in(typed) == "ACDEFH"


def test_a_pasted_name_keeps_its_letters():
    assert name_in("\u200e Zoe\u0308\u00a0太郎\n") == "Zoë 太郎"


@given(st.text(st.characters() | st.sampled_from("0123456789.:,/[] ")))
def test_any_text_gives_what_play_accepts(typed):
    assert check_name(name_in(typed)) == name_in(typed)
    address = address_in(typed)
    assert address is None or websocket_url(address)
    assert " " not in code_in(typed)
