"""`--saves` as people type it, and databases that must be refused."""

import logging
import os
import socket
import stat
import sys
from pathlib import Path

import pytest

from truetick_server.saves.place import parse_place
from truetick_server.saves.values import SavesError

from tests.saves.databases import PASSWORD, query


@pytest.mark.parametrize(
    ("typed", "path"),
    [
        (" saves.sqlite\r\n", "saves.sqlite"),
        ('"my saves.db"', "my saves.db"),
        ("~/saves.sqlite", "~/saves.sqlite"),
        ("sqlite:///data/saves.sqlite", "data/saves.sqlite"),
        ("sqlite:////data/saves.sqlite", "/data/saves.sqlite"),
        ("sqlite:saves.sqlite", "saves.sqlite"),
        ("file:///data/my%20saves", "/data/my saves"),
        ("postgres.sqlite", "postgres.sqlite"),
        ("C:\\Users\\ann@home\\saves.sqlite", "C:\\Users\\ann@home\\saves.sqlite"),
    ],
)
def test_files(typed, path):
    assert parse_place(typed).path == Path(path).expanduser().resolve()


@pytest.mark.parametrize(
    ("typed", "password"),
    [
        ("postgresql://me:pw@db:5/game", "pw"),
        ("'postgres://me:pw@db:5/game'\n", "pw"),
        ("PostgreSQL+psycopg2://me:pw@db:5/game?sslmode=require", "pw"),
        ("jdbc:postgresql://db:5/game?user=me&password=p@w", "p@w"),
        ("postgresql://me:p@s/s#w?o:r d%@db:5/game", "p@s/s#w?o:r d%"),
        ("postgresql://me:p%40w@db:5/game", "p@w"),
        ("host=db port=5 dbname=game user=me password=pw", "pw"),
    ],
)
def test_urls(typed, password):
    from psycopg.conninfo import conninfo_to_dict

    place = parse_place(typed)
    parts = {"host": "db", "port": "5", "dbname": "game", "user": "me", "password": password}
    assert conninfo_to_dict(place.conninfo).items() >= parts.items()
    assert password not in repr(place)


@pytest.mark.parametrize(
    "typed",
    [
        "",
        ":memory:",
        "mysql://me:hunter2@127.0.0.1/game",
        "postgresql:/me:hunter2@127.0.0.1/game",
        "postgresql//me:hunter2@127.0.0.1/game",
        "me:hunter2@127.0.0.1/game",
        "127.0.0.1:5432/game",
        "postgresql://me:hunter2/game",
        "postgresql://me:hunter2?a=b@127.0.0.1/game",
        "postgresql://me@127.0.0.1/game?password=x&hunter2",
        "host=127.0.0.1 password=x hunter2",
    ],
)
async def test_nonsense_is_refused_without_showing_the_password(typed, open_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SavesError, match="--saves") as refusal:
        await open_store(typed)
    assert "hunter2" not in str(refusal.value)
    assert not os.listdir()


async def test_an_option_that_is_for_another_program_is_named_as_the_cause(open_store):
    with pytest.raises(SavesError, match=r"an option after its \? that PostgreSQL does not know") as refusal:
        await open_store("postgresql://me@127.0.0.1/game?password=x&hunter2=y")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.skipif(sys.platform == "win32", reason="on Windows a file gets its folder's permissions")
async def test_only_its_owner_may_read_a_new_file(tmp_path, open_store):
    await open_store(tmp_path / "new folder #1?" / "saves%20.sqlite")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "new folder #1?").iterdir()}
    assert modes == {f"saves%20.sqlite{ending}": 0o600 for ending in ("", "-wal", "-shm")}


async def test_a_file_that_is_not_ours_is_left_untouched(tmp_path, open_store):
    (tmp_path / "notes.txt").write_text("Not a database.\n" * 100)
    (tmp_path / "one.txt").write_text("\n")
    query(tmp_path / "other.sqlite", "CREATE TABLE results (winner)")
    await (await open_store(tmp_path / "newer.sqlite")).close()
    (tmp_path / "cut.sqlite").write_bytes((tmp_path / "newer.sqlite").read_bytes()[:5000])
    query(tmp_path / "newer.sqlite", "UPDATE truetick_meta SET value = '2' WHERE name = 'version'")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    causes = {
        "notes.txt": "not a database",
        "one.txt": "not a database",
        "other.sqlite": "another program's",
        "newer.sqlite": "version 2.*Upgrade",
        "cut.sqlite": "malformed",
        ".": "not a file",
        "notes.txt/saves.sqlite": "No such file or directory"
        if sys.platform == "win32"
        else "Not a directory",
    }
    for name, cause in causes.items():
        with pytest.raises(SavesError, match=cause):
            await open_store(tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.slow
async def test_postgres_says_why_it_cannot_be_used(postgres, open_store, caplog):
    caplog.set_level(logging.INFO)
    newer = postgres.new_database()
    query(newer, "CREATE TABLE accounts (id integer)")  # The author's own tables may be beside ours.
    await (await open_store(newer)).close()
    query(newer, "UPDATE truetick_meta SET value = '2' WHERE name = 'version'")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        causes = {
            newer: "version 2",
            newer.replace(PASSWORD, f"{PASSWORD}@x/y"): "password authentication failed",
            postgres.url("missing"): "does not exist",
            newer.replace(str(postgres.port), str(deaf.getsockname()[1])): "refused",
            postgres.new_database("ENCODING LATIN1 TEMPLATE template0"): "UTF8",
        }
        for url, cause in causes.items():
            with pytest.raises(SavesError, match=cause) as refusal:
                await open_store(url)
            assert PASSWORD not in str(refusal.value) + caplog.text


async def test_a_url_without_psycopg_says_what_to_install(open_store, monkeypatch):
    monkeypatch.delitem(sys.modules, "truetick_server.saves.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(SavesError, match="pip install"):
        await open_store("postgresql://127.0.0.1/game")
