"""What the check's processes are to do, and how they load the game afresh."""

import importlib
import json
import random
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, Self

import numpy as np

from truetick.errors import TruetickError
from truetick.loading.modules import forget_files
from truetick.loading.rules import Rules, import_file

_FILE_NAME = "job.json"

# Who plays: the check's random players, the game's bot, or the people in a recording.
Play = Literal["random", "bot", "recording"]


@dataclass(frozen=True)
class Job:
    """Where to find a game and how to play it. The check saves one as JSON, and each worker loads it."""

    search_path: list[str]  # The `sys.path` of the process that runs the check.
    module: str | None  # The rules' full name, if they must be imported as part of their package.
    files: list[str]  # The rules file, and then its neighbours.
    game: str  # The name of the Game class in that file.
    seed: int
    seconds: float
    players: int
    settings: dict[str, Any]
    recording: str  # The file that the "play" trial writes, and the others read.
    play: Play = "random"
    source: str = ""  # The recording whose players play, if any do.
    source_offset: int = 0  # Of the keyframe in it at which they begin.

    @classmethod
    def of(
        cls, rules: Rules, seed: int, seconds: float, players: int, settings: dict[str, Any], recording: Path
    ) -> Self:
        """The job of checking those rules. Raises if another process would have no way to load them."""
        module = rules.module
        class_names = []
        if module is not None:
            class_names = [name for name, value in vars(module).items() if value is rules.game]
        if module is None or not class_names or not rules.files:
            raise TruetickError(
                f"a new process must load {rules.game.__name__}, so define it at the top of a file"
            )
        is_in_package = bool(module.__package__) and module.__name__ != "__main__"
        return cls(
            search_path=list(sys.path),
            module=module.__name__ if is_in_package else None,
            files=[str(file) for file in rules.files],
            game=class_names[0],
            seed=seed,
            seconds=seconds,
            players=players,
            settings=settings,
            recording=str(recording),
        )

    def save(self, folder: Path) -> None:
        (folder / _FILE_NAME).write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / _FILE_NAME).read_text(encoding="utf-8")))

    def fresh_rules(self) -> Rules:
        """Import the game again, so that each of its globals is as it would be in a new process."""
        forget_files(self.files)
        # Unseeded, a game that uses these generators would fail every trial, and not only the one that can
        # name the line.
        random.seed(0)
        np.random.seed(0)
        module = self._import_rules()
        return Rules.of(getattr(module, self.game), module)

    def _import_rules(self) -> ModuleType:
        if self.module is not None:
            with suppress(ModuleNotFoundError):  # pytest makes up packages that cannot be imported.
                return importlib.import_module(self.module)
        return import_file(Path(self.files[0]))
