"""Turns the flags of `truetick serve` into a server, refusing those that do not go together."""

import re
from collections.abc import Mapping
from typing import Any

from truetick.cli.options import named_settings
from truetick.errors import TruetickError
from truetick.loading.rules import load_rules
from truetick.protocol.server.limits import Limits
from truetick.recording.owners import recorded_owners
from truetick.replay import Recording
from truetick.replay.branch import branch
from truetick_server.hosting.watchdog import HOOK_SECONDS_MAX_IN_A_CLUSTER
from truetick_server.http.access import Access, clean_origin, load_check, tls_context
from truetick_server.options import Cluster, Options
from truetick_server.recipe import Recipe
from truetick_server.server import Server
from truetick_server.storage.retention import Retention

# The value of each flag, by its parameter's name in commands.py. That of `--from` is "source".
Flags = dict[str, Any]

_NODE_NAME = re.compile(r"[A-Za-z0-9_.-]{1,80}")
_NODE_URL = re.compile(r"wss?://[A-Za-z0-9_.:\[\]-]+/?")
_NOT_IN_A_CLUSTER = {
    "reload": "--reload",
    "source": "--from",
    "ticks": "--ticks",
    "paused": "--paused",
    "lockstep": "--lockstep",
}
_NEED_MAIN = {"source": "--from", "ticks": "--ticks", "paused": "--paused"}


def server_from(game: str | None, flags: Flags) -> Server:
    """The server that the command line asks for, not yet started."""
    _check_flags(game, flags)
    options = _options(flags)
    settings = named_settings(flags["settings"])
    if flags["source"] is not None:
        return _server_from_recording(game, flags, options, settings)
    recipe = Recipe(
        load_rules(game or ""),
        seed=flags["seed"],
        tick_rate=flags["tick_rate"],
        snapshot_rate=flags["snapshot_rate"],
        settings=settings,
        seeds_by_name=bool(options.lockstep),
    )
    return Server(recipe, options)


def _server_from_recording(
    game: str | None, flags: Flags, options: Options, settings: Mapping[str, object]
) -> Server:
    """A server whose main room goes on from a tick of the recording that `--from` names."""
    with Recording(flags["source"], game) as past:
        if past._loaded is None:
            raise TruetickError(f"name the rules that made {past.path}: truetick serve GAME --from ...")
        tick = flags["tick"]
        if tick is None:
            tick = past.last_tick
        world, parent = branch(
            past,
            tick,
            settings,
            seed=flags["seed"],
            tick_rate=flags["tick_rate"],
            snapshot_rate=flags["snapshot_rate"],
        )
        owners = recorded_owners(past._reader, world)
    # Rooms that open later get the same rates and settings as the main one.
    recipe = Recipe(
        world.rules,
        seed=flags["seed"],
        tick_rate=world.setup.tick_rate,
        snapshot_rate=world.setup.snapshot_rate,
        settings=world.setup.settings,
        seeds_by_name=bool(options.lockstep),
    )
    return Server(recipe, options, world, parent, owners)


def _check_flags(game: str | None, flags: Flags) -> None:
    """Raise TruetickError for the first flag that lacks another or conflicts with one."""
    if game is None and flags["source"] is None:
        raise TruetickError("name a GAME to serve")
    if flags["tick"] is not None and flags["source"] is None:
        raise TruetickError("--tick goes with --from RECORDING")
    if flags["paused"] and not flags["admin_token"]:
        raise TruetickError("--paused needs --admin-token, or nothing could resume the game")
    if flags["no_record"] and flags["resume"]:
        raise TruetickError("--resume needs a recording: with --no-record, add --no-resume")
    if flags["password"] is not None and flags["auth"]:
        raise TruetickError("give either --password or --auth, which checks it")
    if flags["no_record"] and flags["keep"]:
        raise TruetickError("--keep needs a recording, so it does not go with --no-record")
    if flags["source"] and flags["resume"]:
        raise TruetickError("--from would go back again at each restart: run it once with --no-resume")
    for name, flag in _NEED_MAIN.items():
        if flags["no_main"] and flags[name]:
            raise TruetickError(f"{flag} is for the room `main`, so it does not go with --no-main")
    _check_cluster_flags(flags)
    if flags["tls_key"] and not flags["tls_cert"]:
        raise TruetickError("--tls-key goes with --tls-cert")


def _check_cluster_flags(flags: Flags) -> None:
    if not flags["cluster"]:
        if flags["node"] or flags["advertise"]:
            raise TruetickError("--node and --advertise go with --cluster")
        return
    if flags["advertise"] and flags["behind_proxy"]:
        raise TruetickError("--advertise is for nodes that are not --behind-proxy")
    if flags["node"] and not _NODE_NAME.fullmatch(flags["node"]):
        raise TruetickError("--node takes letters, digits, ., - and _")
    if flags["advertise"] and not _NODE_URL.fullmatch(flags["advertise"]):
        raise TruetickError("--advertise takes the like of ws://HOST:PORT")
    if flags["no_record"]:
        raise TruetickError("rooms move by their recordings, so --cluster does not go with --no-record")
    for name, flag in _NOT_IN_A_CLUSTER.items():
        if flags[name]:
            raise TruetickError(f"--cluster does not go with {flag}")


def _options(flags: Flags) -> Options:
    cluster = None
    limits = named_settings(flags["limits"], "--limit")
    if flags["cluster"]:
        cluster = Cluster(flags["cluster"], flags["node"], flags["advertise"])
        limits = {"hook_seconds_max": str(HOOK_SECONDS_MAX_IN_A_CLUSTER), **limits}
    tls = None
    if flags["tls_cert"]:
        tls = tls_context(flags["tls_cert"], flags["tls_key"])
    return Options(
        host=flags["host"],
        port=flags["port"],
        tls=tls,
        access=_access(flags),
        record=None if flags["no_record"] else flags["record"],
        record_snapshots=not flags["no_record_snapshots"],
        resume=bool(flags["resume"] or flags["cluster"]),
        retention=Retention.parse(flags["keep"]),
        saves=flags["saves"],
        ticks=flags["ticks"],
        clock=flags["clock"],
        portable_timer=flags["portable_timer"],
        cluster=cluster,
        reload=flags["reload"],
        profile=flags["profile"],
        paused=flags["paused"],
        lockstep=flags["lockstep"],
        keeps_main=not flags["no_main"],
        log_format=flags["log_format"],
        limits=Limits.parse(limits),
    )


def _access(flags: Flags) -> Access:
    check = None
    if flags["auth"]:
        check = load_check(flags["auth"])
    return Access(
        password=flags["password"],
        admin_token=flags["admin_token"],
        behind_proxy=flags["behind_proxy"],
        check=check,
        origins=tuple(clean_origin(origin) for origin in flags["origins"]),
    )
