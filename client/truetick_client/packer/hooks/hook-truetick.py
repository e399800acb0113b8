"""Tells PyInstaller what it cannot see for itself, in any program that imports truetick."""

from typing import Any

from PyInstaller import isolated
from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

# Only the tools for making a game need these. A program gets one only if its author's code imports it.
excludedimports = ["coverage", "gymnasium", "matplotlib", "pettingzoo", "polars", "pyarrow", "pytest"]

# The metadata lists the commands, and `host` runs one of them.
datas = copy_metadata("truetick") + collect_data_files("truetick_server")

# The compiled module, if there is one, is imported by its name.
hiddenimports = collect_submodules("truetick.compiled")

# Rules are digested from their text, so the built-in games must be there as source.
module_collection_mode = {"truetick.games": "py"}


def _needs_of(
    scripts: list[str], users: dict[str, str | None]
) -> tuple[list[str], list[tuple[str, str]], list[str]]:
    """It runs in a process of its own, because it imports the author's rules."""
    from truetick_client.packer.analysis import needs_of

    return needs_of(scripts, users)


def hook(api: Any) -> None:
    users = {node.identifier: node.filename for node in api.module_graph.incoming(api.module) if node}
    imports, files, source_modules = isolated.call(_needs_of, api.analysis.inputs, users)
    api.add_imports(*imports)
    api.add_datas(files)
    for module in source_modules:
        api.set_module_collection_mode(module, "py")
