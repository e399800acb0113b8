"""Lets a package export names without importing their modules until they are used."""

from collections.abc import Callable
from typing import Any

from truetick.text import suggest


def lazy_exports(
    namespace: dict[str, Any], modules: dict[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return the `__getattr__` and `__dir__` for a package, whose `globals()` is `namespace`.

    `modules` maps each submodule to the names that the package exports from it, with spaces between them.
    """
    package = namespace["__name__"]
    module_of = {}
    for module, names in modules.items():
        for name in names.split():
            module_of[name] = f"{package}.{module}"

    def load(name: str) -> Any:
        if name not in module_of:
            raise AttributeError(f"{package} has no {name!r}. {suggest(name, module_of)}")
        # This is `from module import name`, which also works where the name is itself a submodule.
        value = getattr(__import__(module_of[name], fromlist=[name]), name)
        namespace[name] = value  # Python finds it there from now on, and does not call us again.
        return value

    def list_names() -> list[str]:
        return sorted({*namespace, *module_of})

    return load, list_names
