"""The copies of the rules that a server keeps beside its recordings, so that an edit blinds none of them.

    recorded-rules/DIGEST/          one version: the rules, their neighbours and assets, and the view's code
    recorded-rules/DIGEST/kept.json what to load from there, and how large it all is

A copy is code, and a folder can come from a stranger. So one is run only when the user asks for that.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from truetick.errors import TruetickError
from truetick.loading.assets import find_assets
from truetick.loading.modules import forget_modules, importing_privately, search_first
from truetick.loading.reloading import companion_files
from truetick.loading.rules import Identity, Rules, built_in_rules, load_rules
from truetick.loading.sources import source_digest
from truetick.rules.game import Game
from truetick.text import size

Source = str | os.PathLike[str] | type[Game]

FOLDER_NAME = "recorded-rules"
VERSION_BYTES_MAX = 2**26  # Over: that version is not kept.
VERSIONS_MAX = 1000  # Over either of these: the versions that were served longest ago are deleted.
FOLDER_BYTES_MAX = 2**30
EDITED = "+edits"  # It follows a commit if the rules were not just as that commit has them.
_NOTE_NAME = "kept.json"
_DIGEST = re.compile(r"[0-9a-f]{16}")
_GIT_SECONDS_MAX = 2


def keep_rules(rules: Rules, recordings: Path) -> None:
    """Copy the rules, unless that version is there already. Raises TruetickError if they cannot be."""
    if rules.identity.built_in or not rules.files:
        return
    target = recordings / FOLDER_NAME / rules.identity.source
    # The copy gets its name only once it is whole, since the nodes of a cluster all make it at once.
    unfinished = target.with_name(f".{secrets.token_hex(8)}")
    try:
        if not target.is_dir():
            target.parent.mkdir(exist_ok=True)
            _copy(rules, unfinished)
            unfinished.rename(target)
            _delete_oldest(target.parent)
        os.utime(target)
    except (OSError, ValueError) as error:  # A ValueError is for files that lie on two drives.
        if not target.is_dir():
            raise TruetickError(str(error)) from error
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _copy(rules: Rules, target: Path) -> None:
    assert rules.module is not None
    rules_file = rules.files[0]
    files = {*rules.files, *_asset_files(rules), *filter(Path.is_file, companion_files(rules, "view"))}
    # A module in a package is imported by its full name, from the folder that holds the outermost package.
    package = rules.module.__package__
    depth = len(package.split(".")) if package else 0
    import_folder = rules_file.parents[depth]
    for folder in {folder for file in files for folder in file.parents if import_folder in folder.parents}:
        if (folder / "__init__.py").is_file():
            files.add(folder / "__init__.py")

    size_bytes = sum(file.stat().st_size for file in files)
    if size_bytes > VERSION_BYTES_MAX:
        raise TruetickError(f"with their assets they take {size(size_bytes)}, over {size(VERSION_BYTES_MAX)}")
    root = Path(os.path.commonpath([import_folder, *files]))
    for file in files:
        copy = target / "game" / file.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    if source_digest(rules.game, target / "game" / rules_file.relative_to(root)) != rules.identity.source:
        raise TruetickError("their files have changed since they were loaded")
    note = {
        "folder": import_folder.relative_to(root).as_posix(),
        "game": rules.module.__name__ if package else rules_file.name,
        "size_bytes": size_bytes,
    }
    (target / _NOTE_NAME).write_text(json.dumps(note), encoding="utf-8")


def _asset_files(rules: Rules) -> list[Path]:
    return [Path(os.path.normpath(asset.file)) for asset in find_assets(rules.game, rules.files[0])]


def _delete_oldest(folder: Path) -> None:
    versions = [version for version in folder.iterdir() if _DIGEST.fullmatch(version.name)]
    total_bytes = 0
    for place, version in enumerate(sorted(versions, key=os.path.getmtime, reverse=True)):
        with suppress(TruetickError):  # What has no note of ours is left alone.
            total_bytes += _read_note(version)[2]
            if place >= VERSIONS_MAX or total_bytes > FOLDER_BYTES_MAX:
                shutil.rmtree(version, ignore_errors=True)


def _read_note(version: Path) -> tuple[Path, str, int]:
    """Return the folder to import from, the rules file or module in it, and the size of the copy."""
    try:
        note = json.loads((version / _NOTE_NAME).read_bytes())
        return version / "game" / note["folder"], str(note["game"]), int(note["size_bytes"])
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise TruetickError(f"the copy of the rules in {version} is damaged: {error}") from error


def kept_game(recorded: Identity, commit: str, recording: Path, today: Source | None) -> Source:
    """Return what to give `load_rules` for the very source that made a recording.

    That is the copy beside it. With no copy, it is `today`, or a built-in game, if that has not changed.
    """
    version = recording.parent / FOLDER_NAME / recorded.source
    if _DIGEST.fullmatch(recorded.source) and version.is_dir():
        folder, game, _ = _read_note(version.resolve())
        _forget_namesakes(folder)
        if game.endswith(".py"):
            game = str(folder / game)
        else:
            search_first(str(folder))
        if load_rules(game).identity.source != recorded.source:
            raise TruetickError(f"the copy of the rules in {version} has been changed since it was made")
        return game

    rules = built_in_rules(recorded)
    if rules is not None and rules.identity.source == recorded.source:
        return recorded.name
    if today is not None and load_rules(today).identity.source == recorded.source:
        return today
    advice = f"Copy the server's {FOLDER_NAME} folder to beside the recording"
    if commit:
        advice += f", or check out commit {commit} and use --game"
    raise TruetickError(f"the rules that made {recording} are not in {version.parent}. {advice}")


def load_kept_rules(recorded: Identity, commit: str, recording: Path, today: Source | None) -> Rules:
    """Load a private copy of what `kept_game` names, which can run beside other versions."""
    modules = dict(sys.modules)
    try:
        with importing_privately():
            return load_rules(kept_game(recorded, commit, recording, today))
    finally:
        for name, module in modules.items():
            sys.modules.setdefault(name, module)


def _forget_namesakes(folder: Path) -> None:
    """Today's rules may be imported already, and the copy must not get their neighbours for its own."""
    names = {path.stem for path in folder.glob("*") if path.suffix == ".py" or any(path.glob("**/*.py"))}
    forget_modules(lambda name, _: name.partition(".")[0] in names - sys.stdlib_module_names)


def commit_of(rules: Rules) -> str:
    """Return the git commit that the rules are from, or "" if git is missing or does not know them."""
    if rules.identity.built_in or not rules.files:
        return ""

    def git(*words: str | Path) -> str:
        command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", rules.files[0].parent, *words]
        ran = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=_GIT_SECONDS_MAX
        )
        return ran.stdout.decode(errors="replace").strip()

    try:
        git("ls-files", "--error-unmatch", "--", rules.files[0])
        edits = git("status", "--porcelain", "--", *rules.files, *_asset_files(rules))
        return git("rev-parse", "HEAD") + (EDITED if edits else "")
    except (OSError, subprocess.SubprocessError, TruetickError):
        return ""
