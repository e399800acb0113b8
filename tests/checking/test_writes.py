"""Hooks that write to the outside. The guard lasts as long as its process, so each test runs a real check."""

import socket
import sqlite3
from contextlib import closing

import pytest

from truetick.checking.check import run_check
from truetick.loading.rules import load_rules

from tests.checking.planted import line_of, write

HEAD = """import csv, logging, os, socket, sqlite3, subprocess, sys
from contextlib import suppress
from pathlib import Path
import numpy as np
import truetick as tt

HERE = Path(__file__).parent
DATABASE = sqlite3.connect(HERE / "rewards.db")
logging.basicConfig(level=logging.INFO)
"""

WRITER = """
JOURNAL = open(HERE / "journal.txt", "a")
ROWS = csv.writer(JOURNAL)
LINK = socket.create_connection(("127.0.0.1", PORT))
OPENED = []

def pay(rows):
    DATABASE.executemany("INSERT INTO rewards VALUES (?)", rows)  # the database
    DATABASE.commit()

pay([])  # SQLite has now compiled that statement, and would not ask about it again.

class Writer(tt.Game):
    def start(self, world):
        OPENED.append(sqlite3.connect(HERE / "rewards.db", isolation_level=None).cursor())
        OPENED.append((HERE / "journal.txt").open("ab"))

    def step(self, world, inputs):
        pay([(world.tick,)])
        OPENED[0].execute("UPDATE rewards SET amount = 0")  # the database
        OPENED[1].write(b"tick")  # the file
        JOURNAL.truncate(0)  # the file
        print(world.tick, file=JOURNAL, flush=True)  # the file
        ROWS.writerow([world.tick])  # the file
        (HERE / "journal.txt").write_text("gone")  # the file
        np.save(HERE / "new.npy", np.zeros(3))  # the file
        with suppress(sqlite3.DatabaseError):
            DATABASE.execute("DELETE FROM rewards")  # the database
        with suppress(OSError):
            os.open(HERE / "new.txt", os.O_CREAT | os.O_WRONLY)  # the file
        with suppress(OSError):
            os.remove(HERE / "journal.txt")  # deletes
        with suppress(OSError):
            subprocess.run([sys.executable, "-V"])  # another program
        with suppress(OSError):
            socket.create_connection(("127.0.0.1", PORT))  # connects
        LINK.sendall(b"reward")  # a socket
"""

READER = """
FILE_LOG = logging.getLogger("to a file")
FILE_LOG.addHandler(logging.FileHandler(HERE / "game.log"))

class Reader(tt.Game):
    tick_rate = 5

    def start(self, world):
        DATABASE.execute("CREATE TABLE IF NOT EXISTS rewards (amount)")

    def step(self, world, inputs):
        import colorsys
        print(world.tick, Path(__file__).read_text(), DATABASE.execute("SELECT * FROM rewards").fetchall())
        print(world.tick, file=sys.stderr)
        logging.info("tick %d", world.tick)
        scratch = sqlite3.connect(":memory:")
        scratch.executescript("CREATE TABLE sums (total); INSERT INTO sums VALUES (1)")
        FILE_LOG.info("tick")
"""


@pytest.fixture
def rewards(tmp_path):
    with closing(sqlite3.connect(tmp_path / "rewards.db")) as database:
        database.executescript("CREATE TABLE rewards (amount); INSERT INTO rewards VALUES (5)")
        yield lambda: database.execute("SELECT * FROM rewards").fetchall()


def test_each_write_is_named_with_its_line_and_none_is_made(rewards, tmp_path):
    (tmp_path / "journal.txt").write_text("kept")
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = HEAD + WRITER.replace("PORT", str(server.getsockname()[1]))
        report = run_check(write(tmp_path, "writer", source), 0, 1, 0, {}, tmp_path / "kept")
        server.accept()[0].close()  # This process has imported the game too.
        with server.accept()[0] as from_the_check:
            assert from_the_check.recv(100) == b""
    marked = [line.strip() for line in source.splitlines() if ")  # " in line and not line.startswith("pay")]
    assert [line_of(finding) for finding in report.findings] == marked
    for finding in report.findings:
        assert (finding.cause, finding.fails) == ("write", True)
        assert line_of(finding).rpartition("# ")[2] in finding.problem
    assert (rewards(), (tmp_path / "journal.txt").read_text()) == ([(5,)], "kept")
    assert list(tmp_path.glob("new.*")) == []
    assert report.recording is None  # To replay it would be to make the writes.


@pytest.mark.slow
def test_reading_and_the_terminal_are_fine_and_a_log_file_gets_a_warning(rewards, tmp_path):
    report = run_check(write(tmp_path, "reader", HEAD + READER), 0, 1, 0, {}, tmp_path)
    (finding,) = report.findings
    assert (report.is_complete, finding.cause, line_of(finding)) == (True, "log", 'FILE_LOG.info("tick")')
    assert (tmp_path / "game.log").read_text() == ""


@pytest.mark.slow
def test_a_hook_that_uses_postgresql_is_stopped(postgres, tmp_path):
    source = f"""import psycopg, truetick as tt
DATABASE = psycopg.connect({postgres.new_database()!r}, autocommit=True)
DATABASE.execute("CREATE TABLE IF NOT EXISTS rewards (amount int)")
class Payer(tt.Game):
    def step(self, world, inputs):
        DATABASE.execute("INSERT INTO rewards VALUES (1)")
"""
    path = write(tmp_path, "payer", source)
    (finding,) = run_check(path, 0, 1, 0, {}, tmp_path).findings
    assert (finding.cause, finding.line) == ("write", 6)
    with load_rules(path).module.DATABASE as database:
        assert database.execute("SELECT * FROM rewards").fetchall() == []
