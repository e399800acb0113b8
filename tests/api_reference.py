"""Compares the API pages of the reference with the code that they describe.

An entry is a table row whose first cell is one dotted name in backticks, and whose second describes it.
An export is written as it is imported, and a member after the name of its class:

    | `tt.Run(game, *, seed=0)` | Runs the rules alone |
    | `Run.join(name="")` | Adds a player |

A class that takes keywords when it is subclassed is written as in `class Kind(tt.Entity, rewind=None)`.
"""

import ast
import inspect
import re
from pathlib import Path
from typing import NamedTuple, Never, get_type_hints

import truetick as tt
import truetick.replay
import truetick.rl
import truetick.testing
import truetick_client
import truetick_server
from truetick.world.fields import Field

PAGES = sorted((Path(__file__).parents[1] / "docs" / "reference").glob("*-api.md"))
PACKAGES = {
    "tt": tt,
    "tt.math": tt.math,
    "tt.space": tt.space,
    "truetick.replay": truetick.replay,
    "truetick.rl": truetick.rl,
    "truetick.testing": truetick.testing,
    "truetick_client": truetick_client,
    "truetick_server": truetick_server,
}
# These exports import pygame, which `import *` must not.
NOT_IN_ALL = {"truetick_client": ["Font", "Sprites"]}
# Users get these from the engine and never construct one, so their constructors are not public.
MADE_BY_THE_ENGINE = {
    "tt.Entity",
    "tt.GameCrash",
    "tt.GameError",
    "tt.Inputs",
    "tt.Table",
    "tt.TruetickError",
    "tt.World",
    "tt.space.FlowField",
    "tt.space.Found",
    "tt.space.Moved",
    "truetick.replay.History",
    "truetick.replay.Mark",
    "truetick.replay.Moment",
    "truetick.testing.RigClient",
    "truetick_client.AsyncClient",
    "truetick_client.Client",
    "truetick_client.Disconnected",
    "truetick_client.Ending",
    "truetick_client.Frame",
    "truetick_client.Host",
    "truetick_server.Room",
}
# These properties give an object whose class is not exported, but whose members are public.
PROPERTIES_WITH_MEMBERS = {"World.random", "RigClient.vitals"}

ROW = re.compile(r"^\| `(?P<code>[^`]+)` \|(?P<description>[^|]*)\|", re.MULTILINE)
CALL = re.compile(r"(?P<name>\w+(\.\w+)+)(\((?P<parameters>.*)\))?")
SUBCLASS = re.compile(r"class \w+\((?P<name>[\w.]+), (?P<parameters>.*)\)")


class Entry(NamedTuple):
    """One row of an API page."""

    name: str
    parameters: list[str]
    description: str


def text():
    """All the API pages, as one string."""
    return "\n".join(path.read_text(encoding="utf-8") for path in PAGES)


def faults(pages):
    """A line for each way in which that text and the code disagree."""
    api = public_api()
    found = []
    documented = set()
    for entry in entries(pages):
        if entry.name not in api:
            found.append(f"{entry.name} has an entry, but does not exist")
            continue
        if entry.name in documented:
            found.append(f"{entry.name} has two entries")
        documented.add(entry.name)
        if not entry.description:
            found.append(f"{entry.name} has no description")
        if entry.parameters != api[entry.name]:
            real = ", ".join(api[entry.name])
            shown = ", ".join(entry.parameters)
            found.append(f"{entry.name} takes ({real}), but its entry has ({shown})")
    found += [f"{name} has no entry" for name in api if name not in documented]
    return found


def entries(pages):
    for row in ROW.finditer(pages):
        match = CALL.fullmatch(row["code"]) or SUBCLASS.fullmatch(row["code"])
        if match:
            yield Entry(
                match["name"], parameters_written(match["parameters"] or ""), row["description"].strip()
            )


def parameters_written(parameters):
    """The names in a list of parameters that is written as Python."""
    arguments = ast.parse(f"def entry({parameters}): pass").body[0].args
    in_order = [
        *arguments.posonlyargs,
        *arguments.args,
        arguments.vararg,
        *arguments.kwonlyargs,
        arguments.kwarg,
    ]
    return [argument.arg for argument in in_order if argument is not None]


def public_api():
    """The parameters of each export and each public member, by the name that its entry must have."""
    api = {}
    for prefix, package in PACKAGES.items():
        for name in (*package.__all__, *NOT_IN_ALL.get(prefix, ())):
            export = getattr(package, name)
            api[f"{prefix}.{name}"] = parameters_of_export(f"{prefix}.{name}", export)
            # Authors only construct a field. Its methods are for the engine.
            if inspect.isclass(export) and not issubclass(export, Field):
                api.update(members(name, export))
    return api


def parameters_of_export(name, export):
    if inspect.ismodule(export):
        return []
    if not inspect.isclass(export):
        return parameters_of(export)
    if export is tt.Refuse:
        return ["reason"]  # It inherits the constructor of Exception, which names no parameter.
    if "__init_subclass__" in vars(export):
        signature = inspect.getfullargspec(export.__init_subclass__)
        keywords = signature.args[1:] + signature.kwonlyargs
        if keywords:  # Its entry shows how to subclass it.
            return keywords
    if name in MADE_BY_THE_ENGINE:
        return []
    return parameters_of(export)


def parameters_of(function):
    """The public parameters. One that is typed Never exists only to explain a mistake."""
    return [
        parameter.name
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
        and not parameter.name.startswith("_")
        and parameter.annotation is not Never
    ]


def members(owner, cls):
    """The parameters of each public member of a class, including those that it inherits from ours."""
    found = {}
    for base in reversed(cls.__mro__):
        if not base.__module__.startswith("truetick"):
            continue
        for name in (*vars(base), *inspect.get_annotations(base), *instance_attributes(base)):
            if name.startswith("_"):
                continue
            member = getattr(cls, name, None)
            is_method = inspect.isfunction(inspect.unwrap(member)) or inspect.ismethod(member)
            found[f"{owner}.{name}"] = parameters_of(member) if is_method else []
            if f"{owner}.{name}" in PROPERTIES_WITH_MEMBERS:
                found.update(members(f"{owner}.{name}", get_type_hints(member.fget)["return"]))
    return found


def instance_attributes(cls):
    """The names that a class's methods assign on `self`, which only its source shows."""
    for node in ast.walk(ast.parse(inspect.getsource(cls))):
        is_assigned = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if is_assigned and isinstance(node.value, ast.Name) and node.value.id == "self":
            yield node.attr
