"""Names a game that is loaded here, so that another process can load the same."""

import ast
from pathlib import Path

from truetick.errors import TruetickError
from truetick.loading.rules import Rules, only_subclass
from truetick.rules.game import Game


def name_for_a_server(rules: Rules) -> str:
    """Return the GAME of `truetick serve`, or raise if there is none that leads to this class."""
    module = rules.module
    if rules.identity.built_in:
        name = rules.identity.name
    elif module is None:
        raise _needs_a_file(rules, "it has no file")
    elif module.__name__ == "__main__":
        if not rules.files or not _has_main_guard(rules.files[0]):
            raise _needs_a_file(rules, "loading it would run your whole program again")
        name = str(rules.files[0])
    elif rules.files and not module.__package__:
        name = str(rules.files[0])
    else:
        name = module.__name__
    if module is not None and not _is_the_game_of_its_module(rules):
        raise _needs_a_file(rules, f"it is not the one game at the top level of {module.__name__}")
    return name


def _is_the_game_of_its_module(rules: Rules) -> bool:
    assert rules.module is not None
    try:
        return only_subclass(rules.module, Game) is rules.game
    except TruetickError:
        return False


def _has_main_guard(path: Path) -> bool:
    """Whether the file has `if __name__ == "__main__"`, and so is written to be imported too."""
    statements = ast.parse(path.read_bytes()).body
    return any(isinstance(each, ast.If) and "__name__" in ast.unparse(each.test) for each in statements)


def _needs_a_file(rules: Rules, why: str) -> TruetickError:
    game = rules.game.__name__
    return TruetickError(
        f"the server is another process, and cannot load {game}, because {why}. "
        f"Move {game} to a file of its own, and import it from there"
    )
