"""What one of the check's processes is to do, and how it loads the game afresh."""

import importlib
import random
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from truetick.errors import TruetickError
from truetick.loading.rules import Rules, import_file


@dataclass(frozen=True)
class Job:
    """Plain data, for JSON."""

    path: list[str]  # sys.path
    module: str | None  # If it must be imported as part of its package.
    files: list[str]  # The rules file, and then its neighbours.
    game: str
    seed: int
    seconds: float
    players: int
    settings: dict[str, Any]
    recording: str

    @staticmethod
    def place_of(rules: Rules) -> dict[str, Any]:
        game, module = rules.game, rules.module
        names = [name for name, value in vars(module).items() if value is game] if module else []
        if not names or not rules.files or module is None:
            raise TruetickError(f"a new process must load {game.__name__}, so define it at the top of a file")
        package = module.__name__ if module.__package__ and module.__name__ != "__main__" else None
        return {
            "path": list(sys.path),
            "module": package,
            "files": list(map(str, rules.files)),
            "game": names[0],
        }

    def fresh_rules(self) -> Rules:
        """With every global as it is in a new process."""
        for name, module in list(sys.modules.items()):
            if (file := getattr(module, "__file__", None)) and file in self.files:
                del sys.modules[name]
        random.seed(0)  # Or a game that uses these would fail each trial by luck, and not just the right one.
        np.random.seed(0)
        loaded = None
        if self.module is not None:
            with suppress(ModuleNotFoundError):  # pytest makes up packages that cannot be imported.
                loaded = importlib.import_module(self.module)
        loaded = loaded or import_file(Path(self.files[0]))
        return Rules.of(getattr(loaded, self.game), loaded)
