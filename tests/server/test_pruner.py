"""The process that applies --keep."""

import logging
import os

import pytest

from truetick_server.storage import pruner
from truetick_server.storage.retention import Retention


@pytest.mark.slow
def test_it_prunes_comes_back_after_a_kill_and_ends_with_its_server(tmp_path, monkeypatch, caplog):
    def old_part():
        path = tmp_path / "pong-room-20200101-000000-ffffffff-1.ttr"
        path.write_bytes(b"old")
        os.utime(path, (0, 0))
        return path

    monkeypatch.setattr(pruner, "RESTART_SECONDS", 0)
    monkeypatch.setattr(pruner, "CORE_SHARE_MAX", float("inf"))
    caplog.set_level(logging.INFO, "truetick")
    keeper = pruner.Pruner(tmp_path, Retention(seconds=60))
    try:
        path = old_part()
        keeper.prune_if_due()
        assert not path.exists()
        assert "--keep deleted 1 old recording" in caplog.text
        keeper._process.kill()
        old_part()
        keeper.prune_if_due()
        assert "--keep could not run" in caplog.text
        keeper.prune_if_due()
        assert not path.exists()
        keeper._process.stdin.close()  # As happens when the server is killed.
        assert keeper._process.wait(20) == 0
    finally:
        keeper.close()
