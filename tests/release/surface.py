"""Describes the public API of whichever truetick is installed. The release's is kept in data/api.json.

A description maps each public name to its facts. This file uses only the public API itself.
"""

import asyncio
import importlib
import inspect
from importlib.metadata import entry_points
from types import ModuleType

import click
import numpy as np

import truetick as tt
import truetick_client
from truetick.replay import Recording
from truetick.testing import Network, Rig

from tests.release import wire
from tests.release.games import everything

PACKAGES = ("truetick", "truetick.replay", "truetick.testing", "truetick_client")
GAMES = ("truetick.games.arena", "truetick.games.pong", "truetick.games.swarm")
# Only the engine makes these, from parts that are not public, so their constructors are no part of the API.
HANDED_OUT = ("AsyncClient", "Client", "Inputs", "Moment", "RigClient", "Table", "World")
OPERATORS = ("__contains__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__")


def describe(folder):
    """`folder` is for scratch files."""
    facts = {}
    for name in PACKAGES:
        _add_exports(facts, name, importlib.import_module(name))
    for name in GAMES:
        module = importlib.import_module(name)
        for export, value in vars(module).items():
            if not export.startswith("_") and not isinstance(value, ModuleType):
                facts[f"{name}.{export}"] = {}
    for name, value in _instances(folder).items():
        _add_members(facts, name, value)
    return facts | commands()


def commands():
    """Each command, with its arguments, its flags and their environment variables."""
    facts = {}
    for command in entry_points(group="truetick.commands"):
        _add_command(facts, f"truetick {command.name}", command.load())
    return facts


def _add_exports(facts, name, module):
    for export in module.__all__:
        value = getattr(module, export)
        path = f"{name}.{export}"
        facts[path] = {}
        if isinstance(value, ModuleType):
            _add_exports(facts, path, value)
        elif isinstance(value, type):
            _add_class(facts, path, value)
        else:
            facts[path] = call_of(value)


def _add_class(facts, path, kind):
    if kind.__name__ not in HANDED_OUT and (inspect.isfunction(kind.__init__) or issubclass(kind, tuple)):
        facts[path] = call_of(kind)
    for base in kind.__mro__[1:]:
        if base.__name__ in tt.__all__ or base in (Exception, tuple):
            facts[f"{path} subclasses {base.__name__}"] = {}
    _add_members(facts, path, kind)


def _add_members(facts, path, value):
    """Of a class or an instance, leaving out what it inherits from Python's own types."""
    kind = value if isinstance(value, type) else type(value)
    names = set(getattr(value, "__dict__", ()))
    for base in kind.__mro__:
        if base.__module__.startswith("truetick"):
            names.update(vars(base))
    for name in sorted(names):
        if not name.startswith("_") or name in OPERATORS:
            member = inspect.getattr_static(value, name)
            is_method = inspect.isfunction(inspect.unwrap(member)) or isinstance(
                member, classmethod | staticmethod
            )
            facts[f"{path}.{name}"] = (
                call_of(getattr(value, name)) if is_method and name not in OPERATORS else {}
            )
    if issubclass(kind, tuple):
        facts[f"{path} unpacks as"] = {"fields": list(kind._fields)}


def call_of(function):
    """Each parameter is its name, its kind, and its default or else None."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name != "self" and not parameter.name.startswith("_"):
            default = None if parameter.default is parameter.empty else repr(parameter.default)
            parameters.append([parameter.name, parameter.kind.name, default])
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    return {"parameters": parameters, "async": is_async}


def _instances(folder):
    """One of each object that the API makes or hands out, since only an instance shows all its attributes."""
    found = {}

    class Spied(everything.Everything):
        def step(self, world, inputs):
            found["inputs"] = inputs
            found["inputs[table.owner]"] = inputs[world[everything.Hero].owner]

    run = tt.Run(Spied)
    run.step()
    rig = Rig(everything.Everything, record=folder / "run.ttr")
    client = rig.join("ann")
    rig.run(0.5)
    client.send(everything.Say(text="no"))
    rig.run(0.5)
    rig.close()
    with Recording(folder / "run.ttr", everything.Everything) as recording:
        found["recording"] = recording
        found["recording.seek()"] = recording.seek(10)
        found["recording.history()"] = recording.history("Hero.x")
    points = (np.zeros(2), np.zeros(2))
    found |= {
        "run": run,
        "rig": rig,
        "rig.join()": client,
        "rig.join().vitals": client.vitals,
        "frame": client.frame,
        "frame.refusals[0]": client.refusals[0],
        "frame.settings": client.frame.settings,
        "world.random": rig.world.random,
        "world.players[1]": rig.world.players[1],
        "space.nearest()": tt.space.nearest(points),
        "Network()": Network(),
        "RigWindow()": truetick_client.RigWindow(client, truetick_client.View),
        "Bot()": truetick_client.Bot(),
        "Disconnected()": truetick_client.Disconnected("why"),
        "GameCrash()": tt.GameCrash(ValueError(), "step"),
        "Setting()": everything.Everything.side,
        "Angle()": tt.Angle(),
        "Array()": tt.Array(2),
        "Choice()": tt.Choice(everything.Team),
        "Float()": tt.Float(),
        "Int()": tt.Int(),
        "Text()": tt.Text(8),
    }
    with wire.serve("tiny", folder=folder) as server:
        with truetick_client.connect(server.url) as connected:
            found["connect()"] = connected
        found["connect_async()"] = asyncio.run(_async_client(server.url))
    return found


async def _async_client(url):
    async with truetick_client.connect_async(url) as client:
        return client


def _add_command(facts, name, command):
    facts[name] = {}
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    for parameter in command.params:
        info = parameter.to_info_dict()
        about = {key: info.get(key) for key in ("envvar", "required", "nargs", "multiple", "is_flag")}
        about["default"] = str(info["default"])
        about["range"] = [info["type"].get("min"), info["type"].get("max")]
        if parameter in arguments:
            spellings = [f"argument {arguments.index(parameter) + 1}"]
        else:
            spellings = [*parameter.opts, *parameter.secondary_opts]
        for spelling in spellings:
            facts[f"{name} {spelling}"] = about
            for choice in info["type"].get("choices", ()):
                facts[f"{name} {spelling} {choice}"] = {}
