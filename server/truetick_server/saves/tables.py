"""Makes the store's tables, and checks that those which are there are ones that this version knows.

docs/reference/saves.md describes them, because people query them. Any change needs a new VERSION.
"""

from truetick.text import brief
from truetick_server.saves.database import Database
from truetick_server.saves.values import SavesError

VERSION = 1

# `saved` is text in PostgreSQL too, because jsonb would not give every number back as it was written.
# `id` comes first in the accounts' key, so that no query planner is tempted to walk all of a game's rows.
_STATEMENTS = """
    CREATE TABLE truetick_meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);

    CREATE TABLE truetick_accounts (
        game TEXT NOT NULL,
        id TEXT NOT NULL,
        name TEXT NOT NULL,
        saved TEXT NOT NULL DEFAULT '{{}}',
        run TEXT,
        wanted INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (id, game)
    );
    CREATE INDEX truetick_accounts_held ON truetick_accounts (run) WHERE run IS NOT NULL;
    CREATE INDEX truetick_accounts_wanted ON truetick_accounts (wanted) WHERE wanted = 1;

    CREATE TABLE truetick_rooms (
        run TEXT PRIMARY KEY,
        game TEXT NOT NULL,
        server TEXT,
        epoch BIGINT NOT NULL,
        nonce TEXT NOT NULL,
        batch BIGINT NOT NULL DEFAULT 0,
        robbed INTEGER NOT NULL DEFAULT 0,
        stamp_epoch BIGINT,
        stamp_nonce TEXT,
        stamp_tick BIGINT,
        note TEXT,
        used_at DOUBLE PRECISION NOT NULL
    );
    CREATE INDEX truetick_rooms_hosted ON truetick_rooms (server);

    CREATE TABLE truetick_servers (id TEXT PRIMARY KEY, beat_at DOUBLE PRECISION NOT NULL);

    CREATE TABLE truetick_outbox (
        number {counter},
        game TEXT NOT NULL,
        key TEXT NOT NULL UNIQUE,
        run TEXT NOT NULL,
        body TEXT NOT NULL,
        server TEXT NOT NULL,
        tries INTEGER NOT NULL DEFAULT 0,
        error TEXT,
        set_aside INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX truetick_outbox_order ON truetick_outbox (game, set_aside, run, number, server)
"""


def make_tables(database: Database, server_id: bytes) -> bool:
    """Make them unless they are there, and return whether it did."""
    if _has_tables(database):
        return False
    with database.transaction():
        database.lock_for_setup()
        if _has_tables(database):  # Another server started at the same moment.
            return False
        for statement in _STATEMENTS.format(counter=database.counter).split(";"):
            database.run(statement)
        database.run(
            "INSERT INTO truetick_meta VALUES ('version', :version), ('server_id', :server_id)",
            version=str(VERSION),
            server_id=server_id.hex(),
        )
    return True


def _has_tables(database: Database) -> bool:
    return ("truetick_meta",) in database.run(database.tables).rows


def read_server_id(database: Database) -> bytes:
    """Raises SavesError unless the tables are of the version that we know."""
    meta = dict(database.run("SELECT name, value FROM truetick_meta").rows)
    version = meta.get("version")
    if version != str(VERSION):
        if isinstance(version, str) and version.isdecimal():
            raise SavesError(
                f"the saves in {database.name} are of version {version}, and this truetick knows only "
                f"version {VERSION}. Upgrade truetick"
            )
        raise SavesError(f"the saves in {database.name} are damaged: their version is {brief(version)}")
    try:
        return bytes.fromhex(meta["server_id"])
    except (KeyError, TypeError, ValueError):
        raise SavesError(f"the saves in {database.name} are damaged: they have no server id") from None
