"""Windows has no signal that breaks into a call of C, so there the sentinel ends a server that hangs so."""

import sys
import time

import pytest

from tests.server import hanging
from tests.server.test_watchdog import asking_for, errors, seen_in, server_in

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "win32", reason="tests/server/test_watchdog.py has the other systems"),
]


@pytest.mark.parametrize("way", ["sleep", "native"])
def test_a_hang_that_cannot_be_interrupted_ends_the_server_and_names_the_room(tmp_path, way):
    with server_in(tmp_path) as server, asking_for("", server.url) as bad:
        time.sleep(0.4)  # Until the room is on the disk.
        bad.send(hanging.Do(what=way))
        assert server.wait(30) != 0
    (error,) = errors(server)
    assert error["room"] == "bad"
    assert 'hanging.py", line' in error["traceback"]
    assert seen_in(tmp_path) == [("bad", True)]
