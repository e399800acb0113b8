"""Fields that are mispredicted only now and then."""

import textwrap

import pytest

from truetick.checking.predicting import predict

from tests.checking.planted import RUNNERS, line_of, played, write

HIDES_WALLS = "def visible(self, world, player):\n    return {Wall: False}\n"


def findings(tmp_path, methods):
    source = RUNNERS + textwrap.indent(methods, "    ")
    return list(predict(played(write(tmp_path, "runners", source))))


def in_step(*lines):
    return "def in_step(self, world, runner):\n" + "".join(f"    {line}\n" for line in lines)


def in_control(*lines):
    return in_step(*lines).replace("in_step", "in_control")


@pytest.mark.parametrize(
    ("methods", "cause", "field", "words"),
    [
        (
            in_step("runner.score += 0", "runner.x = min(runner.x, 43)  # here"),
            "held back",
            "x",
            "pulled back",
        ),
        (
            in_step("if runner.x > 43:", "    runner.x = 86 - runner.x  # here"),
            "held back",
            "x",
            "pulled back",
        ),
        (in_step("runner.column = min(runner.column, 8)  # here"), "held back", "column", "pulled back"),
        (in_step("world[Runner].x[world[Runner].x > 43] = 43  # here"), "held back", "x", "pulled back"),
        (
            in_step("if world.tick % 30 == 0:", "    runner.x += 60  # here"),
            "corrected",
            "x",
            "`step` changes",
        ),
        (
            in_control("runner.x = min(runner.x, world.one(Wall).x)  # here"),
            "unseen",
            "x",
            "Wall.x rounded to 8",
        ),
        (
            HIDES_WALLS + in_control("for wall in world[Wall]:", "    runner.x = min(runner.x, 43)  # here"),
            "unseen",
            "x",
            "a Wall that `visible` hides",
        ),
    ],
    ids=["wall", "bounce", "grid", "column", "hit", "rounded wall", "hidden wall"],
)
def test_a_field_that_is_wrong_now_and_then_leads_to_its_line(methods, cause, field, words, tmp_path):
    (finding,) = findings(tmp_path, methods)
    assert (finding.cause, finding.field, finding.fails) == (cause, f"Runner.{field}", False)
    assert line_of(finding).endswith("# here")
    assert words in finding.describe()
    assert finding.values[0] != finding.values[1]
    assert 0 < finding.ticks < 200


def test_a_secret_that_control_reads_only_at_a_wall_is_a_fault(tmp_path):
    (finding,) = findings(tmp_path, in_control("if runner.x > 43:", "    runner.x = world.one(Wall).real_x"))
    assert (finding.cause, finding.fails) == ("prediction", True)
    assert line_of(finding) == "runner.x = world.one(Wall).real_x"


def test_a_score_a_teleport_and_a_wall_in_control_raise_no_alarm(tmp_path):
    control = in_control("runner.x = min(runner.x, world.one(Wall).x // 50 + 43)")
    step = in_step("if world.tick % 20 == 0:", "    runner.score += 1", "    world.teleport(runner, x=0)")
    assert findings(tmp_path, control + step) == []
