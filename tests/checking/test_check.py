import json
import linecache
import os
import subprocess
import sys

import pytest

import truetick as tt
from truetick.checking import answers
from truetick.checking import check as checking
from truetick.checking.check import run_check
from truetick.checking.players import RandomPlayers
from truetick.replay import Recording
from truetick.testing import check

from tests.checking import broken
from tests.games import game_with, simulate


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


def findings(game, folder, seconds=4):
    return checking.run_check(getattr(broken, game), 0, seconds, 3, {}, folder).findings


@pytest.mark.parametrize(
    ("game", "cause", "culprit", "field", "advice"),
    [
        ("Clock", "clock", "time.time", "Dot.x", "world.tick"),
        slow("Calendar", "clock", "datetime.now", "Dot.rank", "world.tick"),
        slow("PythonRandom", "random", "random.choice", "Dot.rank", "world.random"),
        slow("NumpyRandom", "random", "np.random.normal", "Dot.x", "world.random"),
        slow("Uuid", "random", "uuid.uuid4", "Dot.name", "an entity's id"),
        slow("Urandom", "random", "os.urandom", "Dot.rank", "world.random"),
        slow("SetOrder", "set order", "a set", "Dot.rank", "sorted"),
        ("Global", "outside", "the global `TOTAL`", "Dot.rank", "in a field"),
        slow("ClassAttribute", "outside", "`ClassAttribute.seen`", "Dot.rank", "in a field"),
        slow("Closure", "outside", "`numbers` in the closure", "Dot.rank", "in a field"),
        slow("MathTable", "math", "math.sin", "Dot.x", "tt.math.sin"),
        slow("Square", "math", "**", "Dot.x", "x * x"),
        slow("NumpyMath", "math", "np.exp", "Dot.x", "tt.math.exp"),
        slow("FloatSum", "math", "np.mean", "Dot.x", "tt.math.mean"),
        slow("UnstableSort", "sort", "np.argsort", "Dot.rank", "stable"),
        ("ServerField", "prediction", "Dot.luck is visible='server'", None, "`step`"),
        slow("HiddenSetting", "prediction", "wind is visible='server'", None, "`step`"),
        slow("OthersSecrets", "prediction", "Dot.fuel is visible='owner'", "Dot.x", "`step`"),
    ],
)
def test_each_fault_is_named_with_its_line_and_what_to_use(game, cause, culprit, field, advice, tmp_path):
    (finding,) = (finding for finding in findings(game, tmp_path) if finding.fails)
    assert (finding.cause, finding.field) == (cause, field)
    assert culprit in finding.problem
    assert advice in finding.advice
    assert linecache.getline(finding.file, finding.line).endswith(f"# {game}\n")
    assert finding.tick > 0
    assert field is None or (finding.entity and finding.values[0] != finding.values[1])


@pytest.mark.slow
def test_what_no_probe_knows_is_still_caught_in_another_process(tmp_path):
    (finding,) = (finding for finding in findings("Process", tmp_path) if finding.fails)
    assert (finding.cause, finding.tick, finding.field, finding.entity) == ("process", 5, "Dot.rank", 2)


@pytest.mark.slow
def test_a_librarys_arithmetic_is_caught_with_the_cpus_fast_paths_off(tmp_path):
    script = [
        sys.executable,
        "-c",
        "import math; print(hash(tuple(math.exp(n / 9999) for n in range(9999))))",
    ]
    if (
        len({subprocess.check_output(script, env=os.environ | extra) for extra in ({}, checking.plain_cpu())})
        == 1
    ):
        pytest.skip("this machine's libm has no fast path to switch off")
    assert [finding.cause for finding in findings("Library", tmp_path) if finding.fails] == ["cpu"]


def test_an_exception_that_random_play_reaches_leaves_its_recording(tmp_path):
    with pytest.raises(AssertionError, match=r"(?s)raise IndexError in command.*# Crash.*The run is in"):
        check(broken.Crash, record=tmp_path)
    with Recording(tmp_path, broken.Crash) as recording, pytest.raises(IndexError):
        recording.run()


@pytest.mark.slow
def test_harmless_uses_raise_no_alarm_and_a_risk_is_only_a_warning(tmp_path):
    risks = findings("Innocent", tmp_path)
    assert [(finding.fails, finding.culprit) for finding in risks] == [
        (False, "math.sin"),
        (False, "math.hypot"),
    ]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_moving_a_predicted_thing_in_step_gets_a_warning(tmp_path):
    warning = findings("MovedInStep", tmp_path, seconds=12)[-1]
    assert (warning.fails, warning.cause, warning.culprit) == (False, "mispredicted", "Dot.x")
    assert linecache.getline(warning.file, warning.line).strip() == "dots.x += 1"


@pytest.mark.slow
@pytest.mark.parametrize("game", ["arena", "pong", "swarm"])
def test_the_built_in_games_pass(game, call):
    status, out, _ = call("check", game, "--seconds=8", "--json")
    report = json.loads(out)
    released = {key: report[key] for key in ("ok", "ticks", "findings", "recording")}
    assert (status, released) == (0, {"ok": True, "ticks": 480, "findings": [], "recording": None})
    plays = ["random"] if game == "swarm" else ["random", "bot"]
    assert [played["play"] for played in report["plays"]] == plays


@pytest.mark.slow
def test_the_command_follows_a_package_and_prints_the_line(call, tmp_path):
    (tmp_path / "mine").mkdir()
    for name, text in (
        ("__init__", ""),
        ("physics", "import math\ndef wave(n):\n    return math.cos(n)\n"),
        (
            "rules",
            "from mine import physics\nfrom tests.checking.broken import Base\n"
            "class Mine(Base):\n    def spoil(self, world, dot, dots):\n"
            "        dot.x = physics.wave(world.tick)\n",
        ),
    ):
        (tmp_path / "mine" / f"{name}.py").write_text(text)
    status, out, _ = call("check", "mine.rules", "--seconds=1")
    assert status == 1
    assert f"{os.path.join('mine', 'physics.py')}:3: math.cos gives other last bits" in out
    assert "on tick 1, in Dot.x of entity 2" in out


@pytest.mark.slow
def test_a_game_that_hangs_or_cannot_be_loaded_again_is_named(tmp_path, monkeypatch):
    with pytest.raises(tt.TruetickError, match="define it at the top of a file"):
        check(game_with())
    monkeypatch.setattr(checking, "TRIAL_SECONDS_MAX", 2)
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = "import time, truetick\nclass Hang(truetick.Game):\n    def start(self, world): time.sleep(60)"
    (tmp_path / "hang.py").write_text(source)
    with pytest.raises(tt.TruetickError, match="ran out of time in"):
        check(tmp_path / "hang.py", seconds=0.01)


@pytest.mark.slow
def test_random_players_find_a_card_in_their_hand_and_a_command_that_never_runs_gets_a_warning(tmp_path):
    path = tmp_path / "picky.py"
    path.write_text("""import truetick as tt
class Seat(tt.Entity):
    hand = tt.Value(("QH", "7S"))
class Play(tt.Command):
    card = tt.Text(2)
class Spell(Play): ...
class Picky(tt.Game):
    entities, commands, tick_rate = (Seat,), (Play, Spell), 5
    def join(self, world, player):
        world.spawn(Seat, owner=player)
    def command(self, world, player, command):
        if type(command) is Spell or command.card not in world.one(Seat, owner=player).hand:
            raise tt.Refuse("no")
""")
    report = run_check(path, 0, 20, 4, {}, tmp_path)
    assert (report.ok, [finding.culprit.split()[-1] for finding in report.findings]) == (True, ["Spell"])


def test_a_turn_of_a_vector_that_gives_a_number_can_be_nudged():
    assert answers.nudged_vector_result(None, 90.0) == 90 * answers.NUDGE != 90


@pytest.mark.parametrize("bounds", [{"min": 2_000_000}, {"max": -2_000_000}])
def test_random_players_keep_to_a_limit_that_is_far_from_zero(bounds):
    bid = type("Bid", (tt.Command,), {"amount": tt.Int(**bounds)})
    amounts = []
    simulation = simulate(
        game_with(commands=(bid,), command=lambda world, player, one: amounts.append(one.amount))
    )
    players = RandomPlayers(simulation, count=4, seed=0)
    for _ in range(600):
        simulation.advance(players.next_record())
    assert amounts
    assert all(abs(amount) >= 2_000_000 for amount in amounts)
