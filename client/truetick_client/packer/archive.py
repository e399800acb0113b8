"""Writes a folder as a zip in which programs can still be run, and links are still links."""

import os
import stat
import zipfile
from collections.abc import Mapping
from pathlib import Path

from truetick.errors import TruetickError
from truetick.windows import when_not_in_use

_MADE_ON_UNIX = 3  # Only for such an entry does a tool that unzips read the mode.


def check_output(path: Path) -> None:
    """Raise if the zip could not be written. Call it before the build, which is long."""
    if path.suffix.lower() != ".zip":
        raise TruetickError(f"--output takes a file whose name ends in .zip, not {path}")
    if not os.path.isdir(path.parent):
        raise TruetickError(f"cannot write {path}: there is no such folder")
    if os.path.isdir(path):
        raise TruetickError(f"cannot write {path}: it is a folder")


def write_zip(path: Path, folder: Path, texts: Mapping[str, str]) -> None:
    """Zip the folder, and each of `texts` under its name. An older zip is replaced only by a whole one."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with zipfile.ZipFile(unfinished, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for file in sorted(folder.rglob("*")):
                name = file.relative_to(folder.parent).as_posix()
                if file.is_symlink():
                    archive.writestr(_entry(name, stat.S_IFLNK | 0o777), os.readlink(file))
                else:
                    archive.write(file, name)
            for name, text in texts.items():
                archive.writestr(_entry(name, stat.S_IFREG | 0o644), text, zipfile.ZIP_DEFLATED)
        when_not_in_use(os.replace, unfinished, path)
    finally:
        unfinished.unlink(missing_ok=True)


def _entry(name: str, mode: int) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.create_system = _MADE_ON_UNIX
    entry.external_attr = mode << 16
    return entry
