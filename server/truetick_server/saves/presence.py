"""Which servers are alive. Each writes the time into its row once a second, and the others read that."""

import math
import secrets
import time

from truetick_server.saves.database import Database

BEAT_SECONDS = 1
DEAD_SECONDS = 5  # Over, with no beat: others may take a server's accounts and letters.
_GAP_SECONDS_MAX = 2.5  # Over, between two beats of our own: the others may have been unable to beat too.
_FORGET_SECONDS = 86_400
_ID_BYTES = 8


class Presence:
    """This process's row among the servers, and its judgement of the others'.

    After an outage every beat is old, though nobody has died. So we take nobody for dead until we have
    ourselves been beating steadily for as long as the limit.
    """

    def __init__(self, database: Database) -> None:
        self.id = secrets.token_hex(_ID_BYTES)
        self._database = database
        self._last_beat_seconds: float | None = None
        self._steady_since_seconds = math.inf

    def beat(self) -> None:
        database = self._database
        database.check_in_place()
        with database.transaction():
            database.run(
                f"""INSERT INTO truetick_servers VALUES (:id, {database.now})
                ON CONFLICT (id) DO UPDATE SET beat_at = excluded.beat_at""",
                id=self.id,
            )
        now_seconds = time.monotonic()
        if self._last_beat_seconds is None:
            self._steady_since_seconds = now_seconds - database.seconds_up()
        elif now_seconds - self._last_beat_seconds > _GAP_SECONDS_MAX:
            self._steady_since_seconds = now_seconds
        self._last_beat_seconds = now_seconds

    def note_outage(self) -> None:
        self._last_beat_seconds = -math.inf

    def living(self) -> set[str]:
        """The ids of the servers that must be taken for alive. One that stopped in good order has no row."""
        database = self._database
        # A beat that lies in the future is from before somebody set the clock back.
        ages = database.run(f"SELECT id, abs({database.now} - beat_at) FROM truetick_servers").rows
        can_judge = self._is_steady()  # After the query, which may itself have been held up.
        return {self.id} | {server for server, age in ages if age <= DEAD_SECONDS or not can_judge}

    def _is_steady(self) -> bool:
        now_seconds = time.monotonic()
        if self._last_beat_seconds is None or now_seconds - self._last_beat_seconds > _GAP_SECONDS_MAX:
            return False
        return now_seconds - self._steady_since_seconds > DEAD_SECONDS

    def forget_the_dead(self) -> None:
        database = self._database
        if self._is_steady():
            database.run(
                f"DELETE FROM truetick_servers WHERE {database.now} - beat_at > :age", age=_FORGET_SECONDS
            )

    def leave(self) -> None:
        self._database.run("DELETE FROM truetick_servers WHERE id = :id", id=self.id)
