"""For `serve --profile`: has py-spy sample the server, and logs the slowest lines of the game's hooks."""

import asyncio
import ctypes
import json
import linecache
import logging
import os
import shutil
import sys
import sysconfig
import tempfile
from collections import Counter
from itertools import dropwhile
from pathlib import Path
from typing import Any

from truetick.errors import game_file_test
from truetick.text import printable
from truetick_server.observing.profile import REPORT_EVERY_NS

log = logging.getLogger("truetick")

SAMPLES_PER_SECOND = 250
LINES_SHOWN_MAX = 8
_SECONDS = REPORT_EVERY_NS // 10**9
_SOURCE_CHARACTERS_MAX = 80
_PR_SET_PTRACER = 0x59616D61  # For Linux's `prctl`.


async def log_slow_lines() -> None:
    """Report every few seconds, until this is cancelled. If py-spy cannot be used, say why, once."""
    reason = "py-spy is not installed: `pip install py-spy` adds it"
    program = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    if program:
        with tempfile.TemporaryDirectory() as folder:
            reason = await _report_until_failure(program, Path(folder, "samples.json"))
    log.warning("the profile cannot name your slowest lines, because %s", reason)
    await asyncio.Event().wait()  # The server goes on without it.


async def _report_until_failure(program: str, path: Path) -> str:
    """Return why it has failed."""
    _let_children_read_our_memory()
    # With --nonblocking it never pauses the server, so profiling makes no tick late.
    options = ["--nonblocking", "--full-filenames", "--format=speedscope", f"--output={path}"]
    options += [f"--pid={os.getpid()}", f"--rate={SAMPLES_PER_SECOND}", f"--duration={_SECONDS}"]
    while True:
        try:
            spy = await asyncio.create_subprocess_exec(
                program,
                "record",
                *options,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
            )
        except OSError as error:
            return f"py-spy does not start: {error}"
        try:
            _, complaint = await spy.communicate()
        finally:
            if spy.returncode is None:
                spy.kill()
                await spy.wait()
        if spy.returncode:
            first_line = complaint.decode(errors="replace").strip().partition("\n")[0]
            return f"py-spy has stopped, with status {spy.returncode}: {printable(first_line)}"
        for line in table_of(json.loads(path.read_bytes())):
            log.info("%s", line)


def _let_children_read_our_memory() -> None:
    """Many Linux systems let a process read only its descendants. This lets ours read us too."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(os.getpid()), 0, 0, 0)


def table_of(speedscope: dict[str, Any]) -> list[str]:
    """The lines to log, from what py-spy wrote. A sample counts for the innermost line of the game's own."""
    frames = speedscope["shared"]["frames"]
    is_the_games = game_file_test()
    own = {
        index: (frame["file"], frame["line"])
        for index, frame in enumerate(frames)
        if is_the_games(frame["file"]) and not _is_a_librarys(frame["file"])
    }
    callers = {index for index, frame in enumerate(frames) if frame["name"].endswith("call_hook")}
    counts: Counter[tuple[str, int]] = Counter()
    for thread in speedscope["profiles"]:
        for stack in thread["samples"]:  # Each has the outermost frame first.
            in_hook = dropwhile(lambda index: index not in callers, stack)
            counts.update([own[index] for index in in_hook if index in own][-1:])
    if not counts:
        return []
    lines = ["slowest lines of the hooks   % of a core"]
    for (file, number), count in counts.most_common(LINES_SHOWN_MAX):
        linecache.checkcache(file)  # The rules may have been reloaded.
        source = linecache.getline(file, number).strip()[:_SOURCE_CHARACTERS_MAX]
        place = f"{os.path.basename(file)}:{number}"
        percent = 100 * count / (SAMPLES_PER_SECOND * _SECONDS)
        lines.append(printable(f"  {place:<26}{percent:12.1f}   {source}"))
    return lines


def _is_a_librarys(file: str) -> bool:
    """Its time counts for the line of the game that called it. The built-in games are installed as one is."""
    return "site-packages" in file and Path(file).parent.name != "games"
