"""The versions of bazaar.py that are deployed."""

import shutil
from pathlib import Path

from truetick.loading.rules import load_rules_apart

HERE = Path(__file__).parent
# Each is a list of an old text and a new one.
EDITS = {
    "first": [],
    "retuned": [("BEQUEST = 1", "BEQUEST = 3"), ("STRIDE = 1", "STRIDE = 2")],
    "wider": [("    trades = tt.Int()", "    gold = tt.Int(5)\n    trades = tt.Int()")],
    # It raises with a trade half done.
    "broken": [("giver.trades += 1", "giver.trades += 1 if xp % 4 else STRIED")],
}


class Version:
    """The rules with those edits, and the service, in a folder of their own."""

    def __init__(self, folder, name, edits):
        source = (HERE / "bazaar.py").read_text(encoding="utf-8")
        for old, new in edits:
            assert source.count(old) == 1
            source = source.replace(old, new)
        self.name = name
        self.path = folder / name / "bazaar.py"
        self.path.parent.mkdir()
        self.path.write_text(source, encoding="utf-8")
        shutil.copy(HERE / "bazaar_service.py", self.path.parent)
        self.rules = load_rules_apart(str(self.path))
        self.commands = {command.__name__: command for command in self.rules.schema.commands}
