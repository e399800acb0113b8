"""`Ref` in one world: what it takes, what it reads, and how it is declared."""

import re
import subprocess
import sys

import numpy as np
import pytest

import truetick as tt
from truetick.errors import Malformed
from truetick.rules.schema import Schema


class Tree(tt.Entity):
    x = tt.Float()


class Bird(tt.Entity):
    x = tt.Float()
    perch = tt.Ref(Tree)
    mate = tt.Ref("Bird")


class Sang(tt.Event):
    bird = tt.Ref(Bird)


def play(hook):
    """Run `hook(world)` as the start of a game."""

    class Wood(tt.Game):
        entities = (Tree, Bird)
        events = (Sang,)

        def start(self, world):
            hook(world)

    return tt.Run(Wood)


def test_it_reads_the_entity_until_that_is_despawned():
    def start(world):
        first, tree = world.spawn(Tree), world.spawn(Tree, x=5)
        bird = world.spawn(Bird, perch=tree)
        assert bird.mate is None
        world.despawn(first)
        assert len(world[Tree].x) == 1  # The rows have moved.
        assert bird.perch is tree
        bird.perch.x += 1
        assert tree.x == 6
        world.despawn(tree)
        world.spawn(Tree)
        assert bird.perch is None

    play(start)


def test_refs_may_lead_in_a_circle_and_outlast_their_holder():
    def start(world):
        tree = world.spawn(Tree)
        one = world.spawn(Bird, perch=tree)
        two = world.spawn(Bird, mate=one)
        one.mate = two
        assert repr(two) == "Bird(id=3, owner=0, x=0.0, perch=None, mate=Bird(id=2))"
        world.despawn([one, two])
        assert (one.mate, two.mate, world.get(Bird, one.id)) == (None, None, None)
        assert one.perch is tree
        world.despawn(tree)
        assert one.perch is None

    play(start)


def test_a_wrong_value_is_refused_and_changes_nothing():
    def start(world):
        tree = world.spawn(Tree)
        bird = world.spawn(Bird, perch=tree)
        for wrong in (bird, tree.id, "Tree", True, 1.0, Tree, [tree]):
            with pytest.raises(tt.GameError, match=r"Bird\.perch takes an entity of the kind Tree"):
                bird.perch = wrong
        for wrong in ([bird], np.array([-1]), np.array([1.5]), np.array([True]), -1):
            with pytest.raises(tt.GameError, match=r"Bird\.perch takes"):
                world[Bird].perch = wrong
        assert bird.perch is tree

    play(start)


def test_its_column_holds_ids():
    def start(world):
        trees = world.spawn_many(Tree, 3, x=[1, 2, 3])
        world.spawn_many(Bird, 3, perch=trees[::-1])
        birds = world[Bird]
        assert [bird.perch.x for bird in birds] == [3, 2, 1]
        birds.perch = [None, world.all(Tree)[0], trees[2]]
        assert birds.perch.tolist() == [0, 1, 3]
        birds.perch[1] = birds.id[0]  # Of another kind.
        assert [bird.perch and bird.perch.x for bird in birds] == [None, None, 3]

    play(start)


def test_a_message_gives_back_the_entity_or_id_that_it_was_made_with():
    def start(world):
        bird = world.spawn(Bird)
        sang = Sang(bird=bird)
        assert sang.bird is bird
        assert (Sang().bird, Sang(bird=7).bird) == (None, 7)
        assert sang == Sang(bird=bird.id)
        assert repr(sang) == "Sang(bird=1)"
        world.despawn(bird)
        assert sang.bird is None

    play(start)


def schema_of(**fields):
    keywords = {"saved": fields.pop("saved", None)}
    kind = type("Rider", (tt.Entity,), {"x": tt.Float(), "n": tt.Int(), **fields}, **keywords)
    return Schema.of(type("G", (tt.Game,), {"entities": (Tree, kind)}))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (lambda: {"on": tt.Ref("Tre")}, "refers to Tre, which is not in the game's `entities`.*Tree"),
        (lambda: {"on": tt.Ref(int)}, "takes a kind of entity"),
        (lambda: {"on": tt.Ref(Tree), "saved": True}, "a saved kind cannot hold a Ref"),
        (lambda: {"on": tt.Ref(Tree, drawn_relative=5)}, "takes names of fields"),
        (lambda: {"on": tt.Ref(Tree, drawn_relative=("n",))}, "Rider needs a Float"),
        (lambda: {"y": tt.Float(), "on": tt.Ref(Tree, drawn_relative=("y",))}, "Tree needs a Float"),
        (lambda: {"on": tt.Ref(Tree, drawn_relative=("x",), visible="owner")}, "cannot be hidden"),
    ],
)
def test_a_ref_that_could_never_work_is_refused(fields, cause):
    with pytest.raises(tt.GameError, match=cause):
        schema_of(**fields())


def test_it_cannot_be_an_input():
    with pytest.raises(tt.GameError, match="cannot be an input"):
        type("Aim", (tt.Input,), {"at": tt.Ref(Tree)})


def test_it_is_built_again_from_a_description_and_checked():
    described = schema_of(on=tt.Ref(Tree, drawn_relative="x")).describe()
    assert Schema.build(described).describe() == described
    with pytest.raises(Malformed, match="refers to Tree"):
        Schema.build({**described, "entities": described["entities"][1:]})


TYPED = """import truetick as tt
class Tree(tt.Entity):
    x = tt.Float()
class Bird(tt.Entity):
    perch = tt.Ref(Tree)
    mate = tt.Ref("Bird")
def right(bird: Bird, tree: Tree) -> float:
    bird.perch = tree
    bird.perch = None
    bird.mate = bird
    return 0
def height(bird: Bird) -> float:
    return bird.perch.x if bird.perch else 0
def wrong(bird: Bird) -> None:
    print(bird.perch.x)
    bird.perch = bird
    bird.perch = 5
"""


@pytest.mark.slow
def test_a_type_checker_knows_the_kind_and_that_it_may_be_none(tmp_path):
    (tmp_path / "typed.py").write_text(TYPED)
    command = [sys.executable, "-m", "mypy", "--strict", f"--cache-dir={tmp_path.parent}/mypy", "typed.py"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert re.findall(r"typed.py:(\d+): error", printed) == ["15", "16", "17"], printed
