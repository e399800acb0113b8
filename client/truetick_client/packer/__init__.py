"""Makes a game into a program that needs no Python, with PyInstaller.

`hooks/` teaches PyInstaller about the engine, both for `truetick pack` and for an author's own build.
`building.py` is the work of `truetick pack`. `children.py`, `program.py` and `run_log.py` run inside the
program that it makes.
"""

import os


def hook_folders() -> list[str]:
    """PyInstaller calls this, through the entry point `pyinstaller40`."""
    return [os.path.join(os.path.dirname(__file__), "hooks")]
