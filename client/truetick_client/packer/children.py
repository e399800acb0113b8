"""Lets a frozen program stand in for Python, for the engine's child processes.

The engine starts each as `sys.executable -m truetick...`. In a frozen program, `sys.executable` is the
program itself, which would show its menu a second time. So this runs before the program's own script.
"""

import os
import runpy
import sys
import traceback

_ENGINE = ("truetick", "truetick_server", "truetick_client")
_FLAGS = ("-B", "-P")  # A frozen program behaves as if it had these.


def take_over() -> None:
    """If the arguments ask for a module of the engine, run it and exit. Otherwise, return."""
    arguments = sys.argv[1:]
    while arguments and arguments[0] in _FLAGS:
        del arguments[0]
    if len(arguments) < 2 or arguments[0] != "-m" or arguments[1].partition(".")[0] not in _ENGINE:
        return
    _fill_missing_streams()
    sys.argv[1:] = arguments[2:]
    try:
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    except Exception:
        # PyInstaller would show it in a dialog, and the child would live on until somebody closed that.
        try:
            traceback.print_exc()
        finally:
            sys.exit(1)
    sys.exit(0)


def _fill_missing_streams() -> None:
    """On Windows, a program with no console has None for each stream that its parent did not give it."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115  It is never closed.
