"""Builds the optional compiled module as truetick is installed. Without a C compiler, truetick goes without.

With TRUETICK_PURE=1 it is not built, and with TRUETICK_PURE=0 a failure to build it is an error.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = Path("truetick", "compiled")


class CompiledModuleHook(BuildHookInterface):
    """hatchling calls this before it makes a wheel, or installs a checkout in place."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        module = self._build()
        if module is None:
            return
        if version == "editable":
            installed = Path(self.root, "shared", PACKAGE, module.name)
            installed.unlink(missing_ok=True)  # Writing over it would crash a program that has it loaded.
            shutil.copy(module, installed)
        else:
            build_data["force_include"][str(module)] = (PACKAGE / module.name).as_posix()
            build_data["pure_python"] = False
            build_data["infer_tag"] = True

    def _build(self) -> Path | None:
        setting = os.environ.get("TRUETICK_PURE", "").strip()
        if setting == "1":
            return None
        command = [sys.executable, str(Path(self.root, "shared", "build_module.py")), self._folder.name]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode == 0:
            return next(Path(self._folder.name, PACKAGE).glob(f"_twins{EXTENSION_SUFFIXES[0]}"))
        message = f"truetick's compiled module cannot be built:\n{done.stdout}{done.stderr}"
        if setting == "0":
            raise RuntimeError(message)
        self.app.display_warning(f"{message}\ntruetick works without it, more slowly.")
        return None

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
