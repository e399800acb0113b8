"""Databases for tests: our own PostgreSQL on loopback, and a fixture that runs a test on it and on SQLite."""

import glob
import itertools
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

PASSWORD = "s3cret-of-the-tests"


def postgres_programs():
    """The folder of PostgreSQL's programs, which Debian keeps off the PATH, or None."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


class Postgres:
    """A cluster in a temporary folder. `with` starts it, and then stops and deletes it."""

    def __init__(self, *, fsync=False):
        self._fsync = fsync
        self._numbers = itertools.count()
        self._process = None
        self._frozen = []
        self._as_user = {"user": "nobody", "extra_groups": []} if os.getuid() == 0 else {}  # It refuses root.

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="truetick-postgres-"))
        try:
            (self.folder / "password").write_text(PASSWORD)
            if self._as_user:
                for path in (self.folder, self.folder / "password"):
                    shutil.chown(path, "nobody")
            with socket.create_server(("127.0.0.1", 0)) as listener:
                self.port = listener.getsockname()[1]
            options = "--username=truetick --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --no-locale"
            command = [postgres_programs() / "initdb", "--no-sync", *options.split(), "data"]
            subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._as_user)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql://truetick:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"saves{next(self._numbers)}"
        query(self.url("postgres"), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop_databases(self):
        self.thaw()
        self.start()
        for (name,) in query(
            self.url("postgres"), "SELECT datname FROM pg_database WHERE datname ~ '^saves'"
        ):
            query(self.url("postgres"), f"DROP DATABASE {name} WITH (FORCE)")

    def start(self):
        import psycopg

        if self._process:
            return
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", f"fsync={self._fsync}"]
        command = [postgres_programs() / "postgres", "-D", "data", "-p", str(self.port)]
        command += [f"--{setting}" for setting in settings]
        with open(self.folder / "log", "ab") as log:
            self._process = subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log, **self._as_user
            )
        give_up = time.monotonic() + 60
        while True:
            with suppress(psycopg.OperationalError):
                return query(self.url("postgres"), "SELECT 1")
            assert self._process.poll() is None, (self.folder / "log").read_text()
            assert time.monotonic() < give_up, "PostgreSQL did not start"
            time.sleep(0.05)

    def stop(self, *, crash=False):
        if self._process:
            self.thaw()
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait(60)
            self._process = None

    def freeze(self):
        """Stop all its processes where they are. Connections stay open, and nothing answers. Linux only."""
        pid = self._process.pid
        os.kill(pid, signal.SIGSTOP)
        self._frozen = [pid]
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                    os.kill(int(stat.parent.name), signal.SIGSTOP)
                    self._frozen.append(int(stat.parent.name))

    def thaw(self):
        while self._frozen:
            with suppress(ProcessLookupError):
                os.kill(self._frozen.pop(), signal.SIGCONT)


def query(saves, statement):
    """Run a statement on the database that a value of `--saves` names, and return its rows."""
    if str(saves).startswith("postgresql://"):
        import psycopg

        with psycopg.connect(saves, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []
    with closing(sqlite3.connect(saves, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


@pytest.fixture(scope="session")
def _postgres_of_the_session():
    if postgres_programs() is None or not hasattr(os, "getuid"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs PostgreSQL")
    with Postgres() as cluster:
        yield cluster


@pytest.fixture
def postgres(_postgres_of_the_session):
    """The cluster. A test may leave it stopped or frozen."""
    yield _postgres_of_the_session
    _postgres_of_the_session.drop_databases()


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def saves(request, tmp_path):
    """A value for `--saves` that names an empty database."""
    if request.param == "sqlite":
        return str(tmp_path / "saves.sqlite")
    return request.getfixturevalue("postgres").new_database()
