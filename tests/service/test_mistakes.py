"""Slips in a service that would otherwise pass in silence."""

import pytest

from tests.processes import run
from tests.replay.test_outside import write_camp

SERVICE = """
import contextlib

from camp import Give, Tally

import truetick as tt
from truetick_server import Service


class Unlisted(tt.Command, sent_by="server"):
    pass


class Sloppy(Service):
    async def opened(self, room):
        for command in (Tally, Give(xp=1), Unlisted(), Tally()):
            with contextlib.suppress(tt.TruetickError):
                await room.send(command)

    async def METHOD(self, room, event, key):
        pass
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", ["event", "on_event"])
def test_a_misnamed_method_and_a_wrong_command_are_logged(tmp_path, method):
    rules = write_camp(tmp_path / "game")
    rules.with_name("camp_service.py").write_text(SERVICE.replace("METHOD", method), encoding="utf-8")
    log = run("serve", "camp.py", "--port=0", "--ticks=60", "--no-record", cwd=rules.parent).stderr
    assert ("Sloppy has no `async def event" in log) == (method == "on_event")
    assert log.count("the service's room.send takes") == 3
    for cause in ("not <class 'camp.Tally'>", "Give is for players", "have no 'Unlisted'"):
        assert cause in log
