import asyncio
import io
import itertools
import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from truetick import cli
from truetick.loading.rules import load_rules
from truetick.recording.reader import Reader
from truetick.recording.verify import verify
from truetick.timing.clocks import named_clock
from truetick_client.desktop.window import Display, Window
from truetick_server.process import new_event_loop

from tests.saves.databases import _postgres_of_the_session, postgres, saves  # noqa: F401  Fixtures.

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_HOME_NUMBERS = itertools.count()


def pytest_asyncio_loop_factories(config, item):
    """Every async test runs on the server's own loop, and on the plain one that Windows gets."""
    if sys.platform == "win32":
        return {"asyncio": asyncio.new_event_loop}
    return {"uvloop": new_event_loop, "asyncio": asyncio.new_event_loop}


@pytest.fixture(autouse=True, scope="session")
def _home_of_the_session(tmp_path_factory):
    """No test touches the user's own profiles, nor does a fixture that outlasts one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRUETICK_HOME", str(tmp_path_factory.mktemp("home")))
        yield Path(os.environ["TRUETICK_HOME"])


@pytest.fixture(autouse=True)
def truetick_home(_home_of_the_session, monkeypatch):
    """Each test has profiles of its own. The folder is made only if one is used."""
    home = _home_of_the_session / str(next(_HOME_NUMBERS))
    monkeypatch.setenv("TRUETICK_HOME", str(home))
    return home


@pytest.fixture
def needs():
    """Skips a test whose system programs are missing, except in CI."""

    def check(*programs):
        if missing := [program for program in programs if not shutil.which(program)]:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {' and '.join(missing)}")

    return check


@pytest.fixture
def verified():
    """Verifies a recording, and returns how many ticks it has."""

    def check(path, game):
        with Reader.open(path) as reader:
            verdict = verify(reader, load_rules(game))
        assert verdict.ok, verdict
        return verdict.ticks

    return check


@pytest.fixture
def window_of(monkeypatch):
    """Opens a headless window."""
    for variable in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):
        monkeypatch.setenv(variable, "dummy")
    with ExitStack() as stack:
        yield lambda size: stack.enter_context(Window(size, "", Display(headless=True), named_clock()))


@pytest.fixture
def call(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, which is much quicker. Returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(cli.logging.getLogger("truetick"), "handlers", [])
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def call_main(*arguments, typed=""):
        loaded = set(sys.modules)
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        monkeypatch.setattr(sys, "argv", ["truetick", *map(str, arguments)])
        try:
            with pytest.raises(SystemExit) as end:
                cli.main()
        finally:  # Forget what a new process would not know.
            cli.logging.getLogger("truetick").handlers.clear()
            for name in set(sys.modules) - loaded:
                if str(getattr(sys.modules[name], "__file__", "")).startswith(str(tmp_path)):
                    del sys.modules[name]
        return end.value.code or 0, *capsys.readouterr()

    return call_main
