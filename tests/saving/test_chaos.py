"""A few rounds of the benchmark that kills real servers. It raises if a promise is broken."""

import os
import shutil
import subprocess

import pytest

from tests.benchmarks.saving.chaos import IN_A_NAMESPACE, chaos_sqlite


@pytest.mark.slow
def test_kills_under_trade_make_and_lose_nothing(tmp_path):
    mount = [*IN_A_NAMESPACE, "mount", "-t", "tmpfs", "chaos", tmp_path]
    if not shutil.which("unshare") or subprocess.run(mount, capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs a mount namespace, for a small disk")
    figures = chaos_sqlite(rounds=6, seed=75)
    assert figures["rounds with: full disk"]
    assert figures["rounds with: changed rules"]
    assert figures["rooms resumed"]
    assert figures["results heard"] == figures["results that the store took"] > 0
