import copy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import truetick as tt
from truetick.errors import GameCrash
from truetick.games import pong
from truetick.loading.rules import built_in_rules, load_rules
from truetick.rules.schema import Schema
from truetick_client.app.view import View, find_companion

from tests.games import Blank, game_with, simulate


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    modules = set(sys.modules)

    def write_file(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return tmp_path / name

    yield write_file
    for name in set(sys.modules) - modules:
        if str(tmp_path) in str(getattr(sys.modules[name], "__file__", "")):
            del sys.modules[name]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def setp(self, world, inputs): pass", "Did you mean 'step'"),
        ("def on_join(self, world, player): pass", "Did you mean 'join'"),
        ("def update(self, world, inputs): pass", "Did you mean 'step'"),
        ("def step(self, world): pass", r"def step\(self, world, inputs\)"),
        ("async def start(self, world): pass", "cannot be `async`"),
        ("class E(tt.Entity): x = tt.Float(),", "Take away the comma"),
        ("class E(tt.Entity): __init__ = print", "would never run"),
        ("class V(__import__('truetick_client').View): control = lambda s, f: 0", "Did you mean 'controls'"),
        ("max_player = 2", "Did you mean 'max_players'"),
        ("score = tt.Int()", "a field belongs on an Entity"),
        ("class E(tt.Entity): x = tt.Float", "needs brackets"),
        ("class E(tt.Entity): owner = tt.Int()", "every entity has `owner`"),
        ("class E(tt.Entity, predicted=True): pass", "predicted='owner' or 'all'"),
        ("class E(tt.Entity): x = tt.Float(visible='me')", "visible='all'"),
    ],
)
def test_a_slip_in_a_declaration_is_one_line_with_its_place(write, body, message):
    path = write("slip.py", f"import truetick as tt\nclass G(tt.Game):\n    {body}\n")
    with pytest.raises(tt.GameError, match=rf"slip\.py:[23]: .*{message}"):
        load_rules(path)


def test_a_helper_that_the_game_calls_may_be_named_like_a_hook():
    class Rounds(tt.Game):
        def restart(self, world):
            world.open = False

        def join(self, world, player):
            self.restart(world)

    assert load_rules(Rounds).game is Rounds


def test_neighbours_share_the_module_and_count_in_the_source_digest(write):
    rules = "import truetick as tt, tuning\nclass G(tt.Game):\n    assets = ('level.txt',)\n"
    path = write("mine.py", rules)
    write("mine_view.py", "import mine\nclass Sub(dict):\n    game = mine.G\n")
    digests = []
    for tuning, level in (("A = 1\n", "#"), ("A = 1\r\n", "#"), ("A = 2\n", "#"), ("A = 2\n", "##")):
        write("tuning.py", tuning), write("level.txt", level)
        digests.append(load_rules(path).identity.source)
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3
    assert load_rules(path).companion("view", dict).game is load_rules(path).game


def test_built_in_rules_stand_in_only_for_an_exact_copy(write):
    text = Path(pong.__file__).read_text(encoding="utf-8")
    assert built_in_rules(load_rules(write("pong.py", text)).identity).game is pong.Pong
    assert built_in_rules(load_rules(write("pong.py", text + "# Changed.\n")).identity) is None


def test_an_edited_copy_of_a_built_in_game_gets_a_private_copy_of_its_view(write):
    built_in_view = find_companion(load_rules("pong"), "view", View)
    rules = load_rules(write("pong.py", Path(pong.__file__).read_text(encoding="utf-8") + "# Changed.\n"))
    view = find_companion(rules, "view", View)
    assert view.draw.__globals__["Ball"] is rules.module.Ball is not pong.Ball
    assert sys.modules[pong.__name__] is tt.games.pong is pong
    assert find_companion(load_rules("pong"), "view", View) is built_in_view


def test_what_cannot_be_loaded_says_why(write):
    for game, message in (
        ("nothing_here", "there is no game 'nothing_here'"),
        ("no/such.py", "there is no game"),
        (write("empty.py", ""), "must define one subclass of Game"),
        (write("random.py", ""), "has the name of another Python module"),
    ):
        with pytest.raises(tt.TruetickError, match=message):
            load_rules(game)
    with pytest.raises(GameCrash) as caught:
        load_rules(write("broken.py", "def (:\n"))
    assert 'broken.py", line 1' in caught.value.report()


def test_settings_take_the_type_of_their_default():
    game = game_with(speed=tt.Setting(1.5), fog=tt.Setting(False))
    loaded = simulate(game, settings={"speed": "2", "fog": "yes", "side": "4"}).game
    assert (repr(loaded.speed), loaded.fog, loaded.side) == ("2.0", True, 4)
    for settings, message in (
        ({"sped": 1}, "Did you mean 'speed'"),
        ({"speed": "nan"}, "finite"),
        ({"side": "1.5"}, "whole"),
    ):
        with pytest.raises(tt.TruetickError, match=message):
            simulate(game, settings=settings)


def test_a_schema_is_rebuilt_from_its_description_and_names_a_difference():
    schema = load_rules(Blank).schema
    assert Schema.build(schema.describe()).fingerprint() == schema.fingerprint()
    changed = copy.deepcopy(schema.describe())
    changed["entities"][0]["fields"]["x"]["precision"] = 0.5
    difference = schema.difference(Schema.build(changed), "here", "there")
    assert difference == "Thing.x has precision=0.00390625 here but 0.5 there"


def test_threads_that_load_one_file_at_once_all_get_the_whole_of_it(write):
    path = write(
        "dawdling.py", "import time\nimport truetick as tt\ntime.sleep(0.1)\nclass Slow(tt.Game): ...\n"
    )
    with ThreadPoolExecutor(4) as pool:
        assert len({rules.game for rules in pool.map(load_rules, [path] * 4)}) == 1


def test_a_whole_number_that_no_float_can_hold_is_refused_as_a_setting():
    with pytest.raises(tt.TruetickError, match="the setting speed takes"):
        tt.Run(game_with(speed=tt.Setting(1.5)), settings={"speed": 10**400})
