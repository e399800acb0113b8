"""Runs the test that `shrink` has written in a new process, as the user will, and tells how it ended.

In the process that did the shrinking, earlier runs may have left something in a global.
"""

import json
import runpy
import subprocess
import sys
from pathlib import Path

from truetick.errors import GameCrash
from truetick.replay.regression import came_true
from truetick.replay.shrink.failure import Failure, signature
from truetick.text import printable

PASSES = "it passes"

_SCRIPT = "import sys; from truetick.replay.shrink.new_process import report; report(*sys.argv[1:])"
_SCRIPT_FILE = "<string>"  # What a traceback calls that script.
_MARK = "truetick outcome: "  # It sets the outcome apart from whatever the rules print.


def expected_outcome(failure: Failure, tick: int) -> str:
    """Return the outcome of a test that fails in this way on this tick."""
    if isinstance(failure, GameCrash):
        return f"{signature(failure.error)}, in {failure.where} on tick {tick}"
    return _in_words(came_true(failure.text, tick))


def outcome_of(test: Path, function: str) -> str:
    """Return how that function of the test file ends in a new process, in words."""
    process = subprocess.run([sys.executable, "-c", _SCRIPT, test, function], capture_output=True)
    for line in reversed(process.stdout.decode(errors="replace").splitlines()):
        if line.startswith(_MARK):
            return str(json.loads(line.removeprefix(_MARK)))
    last_words = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return printable(f"the process ends with status {process.returncode}. {last_words}".strip())


def report(test: str, function: str) -> None:
    """Run the test, and print its outcome. This is all that the new process does."""
    outcome = PASSES
    try:
        runpy.run_path(test)[function]()
    except (Exception, SystemExit) as error:
        crash = error.__context__
        if isinstance(crash, GameCrash) and crash.error is error:
            outcome = f"{signature(error, (test, _SCRIPT_FILE))}, in {crash.where} on tick {crash.tick}"
        else:
            outcome = _in_words(error)
    print(f"\n{_MARK}{json.dumps(outcome)}")


def _in_words(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
