"""A deploy that renames a saved kind and its field, and is then taken back, on a real server."""

import subprocess

import pytest

import truetick_client
from truetick.checking.against import check_against
from truetick.loading.rules import load_rules_apart
from truetick.replay import Recording

from tests.processes import serving, wait_until
from tests.replay.test_outside import write_camp

RENAMES = (
    ("Progress", "Career"),
    ("saved=True", "saved=True, was='Progress'"),
    ("visits", "stays"),
    ('visible="owner"', 'visible="owner", was="visits"'),
)
SERVICE = """
import truetick_server

class Marker(truetick_server.Service):
    async def start(self):
        open("started", "w").close()
"""


@pytest.mark.slow
def test_saved_values_follow_a_rename_there_and_back(tmp_path):
    old = write_camp(tmp_path / "old")
    new = write_camp(tmp_path / "new", *RENAMES)

    def visit(rules, kind, field, *options):
        """Ann joins once and leaves. Return how often she has been, by the server's recording."""
        game = load_rules_apart(str(rules)).game
        with serving(rules, *options, cwd=tmp_path, stderr=subprocess.PIPE) as server:
            with truetick_client.connect(server.url, game=game, name="ann") as client:
                wait_until(client.update)
            # She leaves on the tick after her socket closes. Stopping before that would hold her seat.
            wait_until(lambda: not truetick_client.rooms(server.url)[0]["players"])
            log = server.communicate()[1]
        assert "Traceback" not in log
        with Recording(tmp_path / server.recording, rules) as recording:
            assert all(moment.matches for moment in recording)
            return recording.history(f"{kind}.{field}").values[-1]

    assert visit(old, "Progress", "visits", "--resume") == 1
    assert [one.outcome for one in check_against(str(new), tmp_path / "recordings", 0, 1, {})] == ["ok"]
    assert visit(new, "Career", "stays", "--resume") == 2
    assert visit(old, "Progress", "visits", "--resume") == 3

    # A game that goes on from a recording neither reads the saves nor writes them, and has no service.
    before = {path: path.read_bytes() for path in tmp_path.rglob("saves.sqlite*")}
    assert before
    old.with_name("camp_service.py").write_text(SERVICE, encoding="utf-8")
    assert visit(old, "Progress", "visits", "--from=recordings") == 1
    assert {path: path.read_bytes() for path in tmp_path.rglob("saves.sqlite*")} == before
    assert not (tmp_path / "started").exists()


@pytest.mark.slow
def test_a_rollback_does_not_call_a_saved_field_lost(tmp_path):
    old = write_camp(tmp_path / "old")
    added = [
        (f"    {name} = tt.", f"    {extra} = tt.Int()\n    {name} = tt.")
        for name, extra in (("visits", "gold"), ("logs", "twigs"))
    ]
    new = write_camp(tmp_path / "new", *added)
    for rules in (old, new, old):
        with serving(rules, "--resume", cwd=tmp_path, stderr=subprocess.PIPE) as server:
            log = server.communicate()[1]
    assert "has lost Pile.twigs\n" in log
