"""The outbox's statements. A letter is one server's to deliver, and passes to another if that one dies."""

import itertools
from collections.abc import Collection, Sequence

from truetick_server.saves.database import Database, packed
from truetick_server.saves.presence import Presence
from truetick_server.saves.values import Letter

RUNS_TAKEN_MAX = 100  # Over: the runs with the newer letters wait for the next take.
_WAITING = "game = :game AND set_aside = 0"


class Outbox:
    """One game's letters. Only the store's thread uses it, and each method may be repeated with no harm."""

    def __init__(self, database: Database, game: str, presence: Presence) -> None:
        self._database = database
        self._game = game
        self._presence = presence
        self.waiting = 0  # These two are as of the last `count`, and are of all the servers together.
        self.set_aside = 0

    def add(self, letters: Sequence[Letter]) -> None:
        """Call it within the transaction of the batch that they belong to."""
        given = self._database.given(letter_key="TEXT", body="TEXT", run="TEXT")
        # Without a WHERE, SQLite would read the ON as part of a join.
        self._database.run(
            f"""INSERT INTO truetick_outbox (game, key, run, body, server)
            SELECT :game, letter_key, run, body, :server FROM {given} WHERE true ORDER BY place
            ON CONFLICT (key) DO NOTHING""",
            game=self._game,
            server=self._presence.id,
            rows=packed([(letter.key, letter.body, letter.run) for letter in letters]),
        )

    def take(self, busy_runs: Collection[str], count_max: int) -> list[Letter]:
        """The oldest letters of each run, up to the first that is another server's."""
        found = self._database.run(
            f"""SELECT run FROM truetick_outbox WHERE {_WAITING} AND server = :server
            GROUP BY run ORDER BY min(number)""",
            game=self._game,
            server=self._presence.id,
        )
        runs = [run for (run,) in found.rows if run not in busy_runs]
        letters = []
        for run in runs[:RUNS_TAKEN_MAX]:
            oldest = self._database.run(
                f"""SELECT server, key, body, tries FROM truetick_outbox WHERE {_WAITING} AND run = :run
                ORDER BY number LIMIT :count""",
                game=self._game,
                run=run,
                count=count_max,
            )
            for _, key, body, tries in itertools.takewhile(self._is_ours, oldest.rows):
                letters.append(Letter(key, body, run, tries))
        return letters

    def _is_ours(self, row: Sequence[object]) -> bool:
        return row[0] == self._presence.id

    def finish(self, keys: Sequence[str]) -> None:
        given = self._database.given(letter_key="TEXT")
        self._database.run(
            f"DELETE FROM truetick_outbox WHERE key IN (SELECT letter_key FROM {given})",
            rows=packed([(key,) for key in keys]),
        )

    def fail(self, key: str, tries: int, error: str, set_aside: bool) -> None:
        self._database.run(
            "UPDATE truetick_outbox SET tries = :tries, error = :error, set_aside = :aside WHERE key = :key",
            key=key,
            tries=tries,
            error=error,
            aside=int(set_aside),
        )

    def retry(self) -> int:
        return self._database.run(
            """UPDATE truetick_outbox SET set_aside = 0, tries = 0, server = :server
            WHERE game = :game AND set_aside = 1""",
            game=self._game,
            server=self._presence.id,
        ).changed

    def trim(self, count_max: int) -> int:
        dropped = 0
        group = "game = :game AND set_aside = :aside"
        for aside in (0, 1):
            dropped += self._database.run(
                f"""DELETE FROM truetick_outbox WHERE {group} AND number <= (
                    SELECT number FROM truetick_outbox WHERE {group}
                    ORDER BY number DESC LIMIT 1 OFFSET :count
                )""",
                game=self._game,
                aside=aside,
                count=count_max,
            ).changed
        return dropped

    def count(self) -> None:
        found = self._database.run(
            "SELECT set_aside, count(*) FROM truetick_outbox WHERE game = :game GROUP BY set_aside",
            game=self._game,
        )
        counts = dict(found.rows)
        self.waiting = counts.get(0, 0)
        self.set_aside = counts.get(1, 0)

    def adopt(self) -> None:
        """Take over the letters of servers that have stopped or died."""
        found = self._database.run(
            f"SELECT DISTINCT server FROM truetick_outbox WHERE {_WAITING}", game=self._game
        )
        owners = {server for (server,) in found.rows}
        for dead in owners - self._presence.living():
            self._database.run(
                f"UPDATE truetick_outbox SET server = :server WHERE {_WAITING} AND server = :dead",
                game=self._game,
                server=self._presence.id,
                dead=dead,
            )
