"""A hook that hangs on one node of a cluster."""

import time

import pytest
from redis import Redis

from truetick_server.placement.leases import LEASE_SECONDS

from tests.cluster.fleet import fleet_in
from tests.processes import environment
from tests.server.test_watchdog import RULES, asking_for, plays_on, why_it_ends
from tests.test_commands import posix


@pytest.mark.slow
@posix
def test_a_node_keeps_its_leases_while_a_hook_runs_to_its_limit(needs, tmp_path, monkeypatch):
    needs("redis-server")
    monkeypatch.setattr("tests.processes.environment", lambda: environment(TRUETICK_LIMIT="hook_seconds=4"))
    with (
        fleet_in(tmp_path, RULES, proxy=False, size=1) as fleet,
        Redis("127.0.0.1", fleet.redis_port) as redis,
        asking_for("", fleet.url, "good") as innocent,
        asking_for("spin", fleet.url) as guilty,
    ):
        until = time.monotonic() + LEASE_SECONDS + 1
        while time.monotonic() < until:
            assert redis.exists("truetick:hanging:node:truetick-0", "truetick:hanging:room:good") == 2
            time.sleep(0.02)
        why_it_ends(guilty)
        assert plays_on(innocent)
    assert "within 4 s" in (tmp_path / "truetick-0.log").read_text()


def test_the_limit_is_lower_in_a_cluster_unless_it_is_given(call, monkeypatch):
    limits = []
    monkeypatch.setattr(
        "truetick_server.process.run_server", lambda server, **_: limits.append(server.options.limits)
    )
    call("serve", "pong")
    call("serve", "pong", "--cluster=redis://127.0.0.1:1")
    call("serve", "pong", "--cluster=redis://127.0.0.1:1", "--limit=hook-seconds=7")
    assert [limit.hook_seconds_max for limit in limits] == [10, 2, 7]
