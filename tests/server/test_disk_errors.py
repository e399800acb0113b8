"""The thread that writes the recordings outlives any error."""

import pytest

from truetick.protocol.server.requests import SetSpeed
from truetick.recording.recorder import Recorder
from truetick_server.storage.recording_files import RecordingFiles

from tests.games import simulate
from tests.server.test_sockets import serve, until


@pytest.mark.slow
@pytest.mark.parametrize(("owner", "method"), [(Recorder, "drain"), (RecordingFiles, "_write")])
async def test_an_error_of_our_own_is_logged_and_recording_picks_up_again(
    tmp_path, monkeypatch, caplog, owner, method
):
    def fail(*_):
        raise MemoryError

    async with serve(simulation=simulate("pong", tick_rate=20), record=tmp_path) as server:
        room = server.rooms["main"]
        room.machine.request(SetSpeed(8))
        with monkeypatch.context() as patch:
            patch.setattr(owner, method, fail)
            await until(lambda: "RECORDING HAS STOPPED" in caplog.text)
        await until(lambda: "recording again" in caplog.text)
    assert caplog.text.count("cannot write") == 1
    assert "truetick itself raised MemoryError()" in caplog.text
