"""The shells use only the machines' public calls. import-linter holds their imports; this, the rest."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]
SHELLS = ("server", "client", "shared/truetick/testing")


def holds_a_machine(node):
    """By what the shells call one: `machine`, or in the rig `_machine` and `room`."""
    name = node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")
    return name.lstrip("_") in ("machine", "room")


def reaches_in(source):
    """The line of each use of a machine's private attribute."""
    return sorted(
        node.lineno
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute) and node.attr.startswith("_") and holds_a_machine(node.value)
    )


def test_no_shell_reaches_into_a_machine():
    files = [path for shell in SHELLS for path in (ROOT / shell).rglob("*.py")]
    assert len(files) > 50
    assert [(path, line) for path in files for line in reaches_in(path.read_text(encoding="utf-8"))] == []


def test_reaching_in_would_be_noticed():
    assert reaches_in("room.machine._connections.clear()\nself._machine._session\nmachine.status()") == [1, 2]
