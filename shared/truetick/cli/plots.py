"""What the commands that plot have in common. matplotlib is optional, and imported only when needed."""

import importlib.util
import os
from pathlib import Path
from typing import TYPE_CHECKING

from truetick.errors import TruetickError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg", ".pdf")


def check_plot(path: Path) -> None:
    """Raise if a plot could not be saved there. Call it before the work, which may be long."""
    if importlib.util.find_spec("matplotlib") is None:
        raise TruetickError("--plot needs matplotlib. Run: pip install matplotlib")
    if path.suffix.lower() not in _SUFFIXES or not os.path.isdir(path.parent):
        raise TruetickError(f"--plot takes a file in a folder that exists, ending in {', '.join(_SUFFIXES)}")


def save_figure(figure: "Figure", path: Path) -> None:
    try:
        figure.savefig(path, dpi=110)
    except OSError as error:
        raise TruetickError(f"cannot save {path}: {error.strerror}") from error
