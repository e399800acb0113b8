"""Turns the flags of `truetick serve` into a server, refusing those that do not go together."""

import re
from typing import Any

from truetick.cli.options import named_settings
from truetick.errors import TruetickError
from truetick.loading.rules import load_rules
from truetick.protocol.server.limits import Limits
from truetick.replay import Recording
from truetick.replay.branch import branch
from truetick_server.http.access import Access, clean_origin, load_check, tls_context
from truetick_server.options import Cluster, Options, Recipe
from truetick_server.server import Server
from truetick_server.storage.keeping import Keep


def server_from(game: str | None, flags: dict[str, Any]) -> Server:
    for wrong, why in (
        (game is None and flags["source"] is None, "name a GAME to serve"),
        (flags["tick"] is not None and flags["source"] is None, "--tick goes with --from RECORDING"),
        (
            flags["paused"] and not flags["admin_token"],
            "--paused needs --admin-token, or nothing could resume the game",
        ),
        (
            flags["no_record"] and flags["resume"],
            "--resume needs a recording: with --no-record, add --no-resume",
        ),
        (
            flags["password"] is not None and flags["auth"],
            "give either --password or --auth, which checks it",
        ),
        (
            flags["no_record"] and flags["keep"],
            "--keep needs a recording, so it does not go with --no-record",
        ),
        (
            flags["source"] and flags["resume"],
            "--from would go back again at each restart: run it once with --no-resume",
        ),
        (
            (flags["node"] or flags["advertise"]) and not flags["cluster"],
            "--node and --advertise go with --cluster",
        ),
        (
            flags["advertise"] and flags["behind_proxy"],
            "--advertise is for nodes that are not --behind-proxy",
        ),
        (
            flags["node"] and not re.fullmatch(r"[A-Za-z0-9_.-]{1,80}", flags["node"]),
            "--node takes letters, digits, ., - and _",
        ),
        (
            flags["advertise"] and not re.fullmatch(r"wss?://[A-Za-z0-9_.:\[\]-]+/?", flags["advertise"]),
            "--advertise takes the like of ws://HOST:PORT",
        ),
        (
            flags["cluster"] and flags["no_record"],
            "rooms move by their recordings, so --cluster does not go with --no-record",
        ),
        *(
            (
                flags["cluster"] and flags[name],
                f"--cluster does not go with --{name.replace('source', 'from').replace('_', '-')}",
            )
            for name in ("reload", "source", "ticks", "paused")
        ),
        (flags["tls_key"] and not flags["tls_cert"], "--tls-key goes with --tls-cert"),
    ):
        if wrong:
            raise TruetickError(why)
    options, settings = _options(flags), named_settings(flags["settings"])
    overrides = {name: flags[name] for name in ("seed", "tick_rate", "snapshot_rate")}
    if flags["source"] is None:
        return Server(Recipe(load_rules(game or ""), settings=settings, **overrides), options)
    with Recording(flags["source"], game) as past:
        if past._loaded is None:
            raise TruetickError(f"name the rules that made {past.path}: truetick serve GAME --from ...")
        world, parent = branch(
            past, past.last_tick if flags["tick"] is None else flags["tick"], settings, **overrides
        )
    recipe = Recipe(
        world.rules, flags["seed"], world.setup.tick_rate, world.setup.snapshot_rate, world.setup.settings
    )
    return Server(recipe, options, world, parent)


def _options(flags: dict[str, Any]) -> Options:
    return Options(
        **{
            name: flags[name]
            for name in (
                "host",
                "port",
                "ticks",
                "clock",
                "portable_timer",
                "paused",
                "profile",
                "reload",
            )
        },
        resume=bool(flags["resume"] or flags["cluster"]),
        cluster=Cluster(flags["cluster"], flags["node"], flags["advertise"]) if flags["cluster"] else None,
        tls=flags["tls_cert"] and tls_context(flags["tls_cert"], flags["tls_key"]),
        access=Access(
            **{name: flags[name] for name in ("password", "admin_token", "behind_proxy")},
            check=load_check(flags["auth"]) if flags["auth"] else None,
            origins=tuple(map(clean_origin, flags["origins"])),
        ),
        record=None if flags["no_record"] else flags["record"],
        record_snapshots=not flags["no_record_snapshots"],
        keep=Keep.parse(flags["keep"]),
        limits=Limits.parse(named_settings(flags["limits"], "--limit")),
    )
