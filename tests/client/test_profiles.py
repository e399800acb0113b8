"""A profile's secret: where it is kept, who may have it, and what key it gives."""

import os
import sys

import pytest
from websockets.datastructures import Headers

from truetick.errors import TruetickError
from truetick_client.transport.identity import Identity
from truetick_client.transport.profiles import Profile, profile_for


def secret_of(name):
    with Profile(name).taken() as secret:
        return secret


def test_only_one_client_at_a_time_has_a_profile_and_the_next_has_the_same_secret(truetick_home):
    with Profile("ann").taken() as secret:
        assert secret_of("ann") is None
        assert secret_of("ann") is None  # The one that was turned away has not freed it.
    assert secret_of("ann") == secret is not None
    (path,) = truetick_home.glob("profiles/ann-*.secret")
    assert sys.platform == "win32" or path.stat().st_mode & 0o077 == 0


def test_any_name_is_a_profile_of_its_own_inside_the_folder(truetick_home):
    names = ["", "ann", "Ann", "../ann", "a/n/n", "CON", "名" * 64, "\udcff", "é"]
    assert len({secret_of(name) for name in names} - {None}) == len(names)
    assert {path.parent.name for path in truetick_home.rglob("*.secret")} == {"profiles"}
    assert secret_of(" e\u0301 ") == secret_of("é")


@pytest.mark.parametrize("profile", [5, "x" * 65])
def test_a_bad_name_is_refused(profile):
    with pytest.raises(TruetickError, match="a profile's name is text of at most 64"):
        profile_for("ann", profile, spectate=False)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_secret_that_an_editor_has_saved_is_the_same(truetick_home, encoding):
    secret = secret_of("ann")
    (path,) = truetick_home.rglob("*.secret")
    path.write_bytes(f" {secret.hex().upper()}\r\n\r\n".encode(encoding))
    assert secret_of("ann") == secret


@pytest.mark.parametrize("damage", [b"", b"abcd", b"\xff" * 65])
def test_a_damaged_secret_makes_a_guest_and_is_left_alone(truetick_home, caplog, damage):
    secret_of("ann")
    (path,) = truetick_home.rglob("*.secret")
    path.write_bytes(damage)
    assert secret_of("ann") is None
    assert path.read_bytes() == damage
    assert f"{path} is damaged" in caplog.text


def test_with_no_folder_to_write_to_the_player_is_a_guest(truetick_home):
    truetick_home.touch()
    assert secret_of("ann") is None


@pytest.mark.skipif(sys.platform != "linux", reason="each system has its own config folder")
def test_profiles_are_in_the_config_folder_by_default(monkeypatch, tmp_path):
    monkeypatch.setenv("TRUETICK_HOME", "")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    secret_of("ann")
    assert any(name.endswith(".secret") for name in os.listdir(tmp_path / "truetick" / "profiles"))


def key_at(url, server_id="a" * 32):
    identity = Identity(b"secret", url)
    assert identity.learn_from(Headers({"Truetick-Server": server_id}))
    return identity.headers["Truetick-Key"]


def test_a_key_goes_by_the_servers_id_and_only_over_tls_by_its_host():
    assert key_at("ws://a.example:1/") == key_at("ws://b.example:2/any")
    assert key_at("wss://bü.example:1/") == key_at("wss://XN--B-eha.example.:2/any")
    urls = ["ws://a.example/", "wss://a.example/", "wss://b.example/"]
    assert len({*map(key_at, urls), key_at(urls[0], "b" * 32)}) == 4


def test_a_server_cannot_smuggle_another_host_into_its_id():
    identity = Identity(b"secret", "ws://a.example/")
    assert not identity.learn_from(Headers({"Truetick-Server": "a" * 32 + "/b.example"}))
    assert identity.headers == {"Truetick-Key": "?"}
