"""`truetick pack`: gathers a game, has PyInstaller build it, tries the program, and zips it."""

import importlib.util
import logging
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from truetick.errors import TruetickError
from truetick.loading.rules import Rules, load_rules
from truetick.text import count, printable
from truetick.windows import reason_of
from truetick_client.app.view import View, find_companion
from truetick_client.packer.archive import check_output, write_zip
from truetick_client.packer.contents import Contents
from truetick_client.packer.data_files import is_media
from truetick_client.packer.icon import write_windows_icon
from truetick_client.packer.licences import licences_of
from truetick_client.transport.address import websocket_url

log = logging.getLogger("truetick")

_SYSTEM = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
_LINES_SHOWN = 30  # Of what a step that failed has printed. The last ones say why.

_SCRIPT = """\
from truetick_client.packer.program import main


def never_called():
    # PyInstaller packs what a script imports, and these are what the game does.
    import truetick
{imports}

main({name!a}, {folder!a}, {game!a}, {server!a})
"""


def pack(game: str, server: str | None, output: Path | None) -> Path:
    """Write the zip, and return its path. If this raises, a zip that was there before is as it was."""
    if importlib.util.find_spec("PyInstaller") is None:
        raise TruetickError(
            "packing needs PyInstaller, which is the extra `pack`. Run: pip install pyinstaller"
        )
    if server is not None:
        websocket_url(server)  # A mistyped address must show now, and not to the players.
    rules = load_rules(game)
    find_companion(rules, "view", View)  # Likewise a view that does not load.
    name = rules.identity.name
    output = output or Path(f"{name}-{_SYSTEM}.zip")
    check_output(output)
    contents = Contents.of(rules, with_service=server is None)
    _log_contents(contents)

    try:
        with tempfile.TemporaryDirectory(prefix="truetick-pack-", ignore_cleanup_errors=True) as temporary:
            work = Path(temporary) / "work"
            working_folder = _prepare(work, name, contents, server)
            write_windows_icon(rules, work / "icon.ico")
            log.info("building with PyInstaller, which takes a minute or so")
            built, program = _build(work, name)
            _try_program(program, working_folder, contents.game, rules)
            modules = (work / "modules.txt").read_text(encoding="utf-8").splitlines()
            write_zip(output, built, {f"{name}/LICENCES.txt": licences_of(modules)})
    except OSError as error:
        raise TruetickError(f"cannot pack: {error.filename or output}: {reason_of(error)}") from error
    return output


def _log_contents(contents: Contents) -> None:
    """The author is about to hand these out, so should see what they are."""
    paths = [Path(os.path.relpath(file, contents.working_folder)) for file in contents.files]
    # Code and media are summed up by folder. A secret is likelier to be in any other file.
    in_bulk = [path for path in paths if len(path.parts) > 1 and (path.suffix == ".py" or is_media(path))]
    folders = Counter(path.parts[0] for path in in_bulk)
    listed = [path.as_posix() for path in sorted(set(paths) - set(in_bulk))]
    listed += [f"{count(number, 'file')} of code or media in {folder}/" for folder, number in folders.items()]
    if listed:
        log.info("packing %s", ", ".join(listed))
    for file in contents.withheld:
        log.warning("%s is left out, as it looks private. If the game needs it, add it to `assets`", file)


def _prepare(work: Path, name: str, contents: Contents, server: str | None) -> str:
    """Write what program.spec reads. Return the game's working folder, relative to the program's files."""
    working_folder = Path("game") / contents.working_folder.relative_to(contents.top)
    (work / working_folder).mkdir(parents=True)
    (work / working_folder / ".keep").touch()  # A built-in game has no files, and an empty folder is dropped.
    contents.copy_to(work / "game")
    script = _SCRIPT.format(
        imports="".join(f"    {statement}\n" for statement in contents.imports),
        name=name,
        folder=working_folder.as_posix(),
        game=contents.game,
        server=server,
    )
    (work / "script").mkdir()
    (work / "script" / "truetick_program.py").write_text(script, encoding="utf-8")
    return working_folder.as_posix()


def _build(work: Path, name: str) -> tuple[Path, Path]:
    """Return the folder to zip, and the program in it."""
    spec = Path(__file__).with_name("program.spec")
    _run("PyInstaller failed", [sys.executable, "-P", "-m", "PyInstaller", str(spec), "--", name], work)
    if sys.platform == "darwin":
        folder = work.parent / "zip" / name
        folder.mkdir(parents=True)
        app = (work / "dist" / f"{name}.app").rename(folder / f"{name}.app")
        return folder, app / "Contents" / "MacOS" / name
    folder = work / "dist" / name
    return folder, folder / (f"{name}.exe" if sys.platform == "win32" else name)


def _try_program(program: Path, working_folder: str, game: str, rules: Rules) -> None:
    """Have it load the rules and start the view, so that the author is the first to learn if it cannot."""
    arguments = ["-m", "truetick_client.packer.program", working_folder, game, rules.identity.source]
    _run("the packed game does not load", [str(program), *arguments], program.parent)


def _run(failure: str, command: list[str], folder: Path) -> None:
    finished = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if finished.returncode != 0:
        for line in finished.stdout.decode(errors="replace").splitlines()[-_LINES_SHOWN:]:
            print(printable(line), file=sys.stderr)
        raise TruetickError(f"{failure} (exit status {finished.returncode}), so no zip was written")
