"""Lets a package export names without importing their modules until they are used."""

from collections.abc import Callable
from typing import Any

from truetick.text import suggest


def lazy_exports(
    namespace: dict[str, Any], modules: dict[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return a package's `__getattr__` and `__dir__`. `modules` maps a submodule to its exported names."""
    package = namespace["__name__"]
    homes = {name: f"{package}.{module}" for module, names in modules.items() for name in names.split()}

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"{package} has no {name!r}. {suggest(name, homes)}")
        namespace[name] = getattr(__import__(homes[name], fromlist=[name]), name)
        return namespace[name]

    return load, lambda: sorted({*namespace, *homes})
