"""All that `truetick pack` takes from the author's folder, and how the program finds the game among it."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Self

from truetick.errors import TruetickError
from truetick.loading.assets import find_assets
from truetick.loading.rules import Rules
from truetick.loading.sources import with_neighbours
from truetick_client.packer.code_files import folders_of, library_imports, with_imports
from truetick_client.packer.data_files import choose_data


@dataclass(frozen=True)
class Contents:
    """A game's files. They keep their places relative to each other, since the rules' digest needs that."""

    game: str  # What to give `load_rules` in the working folder.
    top: Path = Path()  # The folder that has all the files in or below it.
    working_folder: Path = Path()  # Where imports look.
    files: list[Path] = field(default_factory=list)
    withheld: list[Path] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)  # Statements, for the libraries that the game uses.

    @classmethod
    def of(cls, rules: Rules, *, with_service: bool) -> Self:
        if rules.identity.built_in:
            return cls(rules.identity.name)
        if rules.module is None or not rules.files:
            raise TruetickError(f"{rules.identity.name} has no .py file, so it cannot be packed")
        rules_file = rules.files[0]
        module = rules.module.__name__
        is_lone_file = module == rules_file.stem
        root, folder = folders_of(rules_file, module)

        code = _code_of(rules, root, with_service)
        server_code = [file for file in _code_of(rules, root, with_service=True) if file not in code]
        data = choose_data(folder, code, _assets_of(rules), server_code)
        files = sorted({*code, *data.files})
        top = Path(os.path.commonpath([root, *(file.parent for file in files)]))
        if (top / "__init__.py").is_file():  # The package's name has a part in finding the neighbours.
            top = top.parent
        game = rules_file.name if is_lone_file else module
        return cls(game, top, root, files, data.withheld, library_imports(code, root))

    def copy_to(self, folder: Path) -> None:
        for file in self.files:
            copy = folder / file.relative_to(self.top)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


def _code_of(rules: Rules, root: Path, with_service: bool) -> list[Path]:
    view = rules.companion_path("view")
    service = rules.companion_path("service")
    wanted = [rules.files[0]]
    wanted += [file for file in (view, service) if file.is_file() and (with_service or file != service)]
    left_out = [] if with_service else with_neighbours(service)
    code = with_imports(wanted, root, but_for=left_out)
    if service in code and not with_service:
        raise TruetickError(
            f"the rules or the view import {service.name}, which a game with a --server must not give to "
            "its players. Move what they need from it to another file."
        )
    return list(dict.fromkeys([*code, *rules.files]))


def _assets_of(rules: Rules) -> list[Path]:
    assets = find_assets(rules.game, rules.files[0])
    for entry in rules.game.assets:
        # An entry made from `__file__` moves with the game. One that is written out in full does not, which
        # the trial of the finished program cannot show, since the file is there on this machine.
        if PurePath(entry).is_absolute() and not Path(entry).is_relative_to(rules.files[0].parent):
            raise TruetickError(
                f"{rules.game.__name__}.assets has {entry}, which a player's machine will lack. "
                "Write it relative to the rules file."
            )
    return [Path(asset.file) for asset in assets]
