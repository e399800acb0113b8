"""The manual's queries, and its ways to back up and restore, run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from truetick_server.saves.values import Letter, Row

from tests.saves.databases import postgres_programs, query
from tests.saves.stores import room_with, row, xp

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


async def test_the_leaderboard_and_the_renaming(saves, open_store):
    renaming, for_sqlite, for_postgres = blocks("reference/saves.md", "sql")
    store = await open_store(saves, "old_name")
    hold = await room_with(store, "r", "ann", "bob", "cy", "new")
    await store.write(hold, 1, [row("ann", 9), row("bob", 10), Row("cy", {"Other": {"xp": 99}})])
    await store.close()
    query(saves, renaming.replace("new_name", "camp"))
    leaderboard = for_postgres if saves.startswith("postgresql:") else for_sqlite
    assert query(saves, leaderboard) == [("Bob", 10), ("Ann", 9)]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="the manual's commands are for a POSIX shell")
async def test_a_backup_under_play_restores(saves, open_store, tmp_path):
    (tmp_path / "backup.py").write_text(blocks("serving/backups.md", "python")[0])
    folders = [Path(sys.executable).parent, postgres_programs(), os.environ["PATH"]]
    environment = os.environ | {"PATH": os.pathsep.join(map(str, folders)), "TRUETICK_SAVES": saves}

    def run_block(beginning):
        (block,) = [one for one in blocks("serving/backups.md", "sh") if one.startswith(beginning)]
        subprocess.run(["sh", "-ec", block], cwd=tmp_path, env=environment, check=True)

    is_postgres = saves.startswith("postgresql:")
    store = await open_store(saves)
    hold = await room_with(store, "r", "ann")
    await store.write(hold, 1, [row("ann", 5, released=True)], letters=[Letter("before", "")])
    run_block("pg_dump" if is_postgres else "python")
    await store.claim(hold, "ann", "Ann")
    await store.write(hold, 2, [row("ann", 6)], letters=[Letter("after", "")])
    await store.close()
    run_block("pg_restore" if is_postgres else "mkdir")

    restored = await open_store(saves)
    hold = await room_with(restored, "other")
    assert restored.server_id == store.server_id
    assert await restored.claim(hold, "ann", "Ann") == xp(5)
    assert await restored.write(hold, 1, [], letters=[Letter("later", "")])
    assert query(saves, "SELECT key FROM truetick_outbox ORDER BY number") == [("before",), ("later",)]
