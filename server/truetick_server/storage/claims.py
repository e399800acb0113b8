"""Decides which node of a cluster may write each room's recording.

Redis can lose its data or be out of reach, so the last word belongs to the volume that the nodes share:

    .truetick/rooms/
        GAME-ROOM/          the room's home, named by `Folder.code_for`
            EPOCH-RANDOM/   its one claim. The epoch goes up by one with each new owner
                name        holds the room's name
                part        holds the file name of its latest part, once there is one
                part.standing  says which rules are on probation in it, or have failed: see standing.py

A node takes a room over by renaming the claim. Only one node can rename a given folder, and afterwards the
old owner's path leads nowhere, so it can no longer change which part the room resumes from.
"""

import os
import secrets
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from truetick.windows import when_not_in_use
from truetick_server.storage.folder import Folder

T = TypeVar("T")

_FIRST_EPOCH = 1
_READS_MAX = 4  # Of a claim that keeps changing hands. Over: it is passed over this time.
_DELETING_SECONDS = 0.1  # To let somebody who is deleting the whole folder finish with `.truetick`.


class Claim:
    """The right to record one room, which lasts until another node renames the folder at `path`.

    `Claims` makes it. All of its changing state is on the volume, so any thread may call it, but only one at
    a time may call `remember`. Every call waits for the volume, so keep them off the event loop.

    After a `kill -9` the claim stays on the volume for another node to take. It names either the old part
    or the new one, and never half of a name.
    """

    def __init__(self, folder: Folder, path: Path) -> None:
        self._folder = folder
        self.path = path
        self.pointer = path / "part"  # It does not exist until the room has a part.
        self.epoch = int(_epoch_text(path.name))
        self.deletions = folder.deletions  # The folder's, when this claim was last known to be in it.

    def is_lost(self) -> bool:
        """Whether the claim is known to be gone. A volume that fails to answer is no proof of that."""
        try:
            os.stat(self.path)
        except OSError as error:
            return isinstance(error, FileNotFoundError)
        return False

    def remember(self, part: Path) -> None:
        """Make that the part that the room resumes from. Raises OSError if the claim is lost."""
        draft = self.path / "new"
        draft.write_bytes(part.name.encode())
        when_not_in_use(os.replace, draft, self.pointer)

    def give_up(self) -> None:
        """End the room, so that no node resumes it. This does nothing if another node has taken it."""
        discarded = self._folder.claims_path / f".{self.path.name}"
        with suppress(OSError):
            # Deleting takes several steps. Renaming first means that no node can take a half-deleted claim.
            when_not_in_use(os.rename, self.path, discarded)
            shutil.rmtree(discarded)
            self.path.parent.rmdir()


class Claims:
    """Finds and takes the claims on one game's rooms. Each node of a cluster has one.

    Every call waits for the volume, so the node makes them in worker threads. `find` and `take` may run in
    several at once, and `rooms` in one at a time.

    A claim appears or changes hands in a single rename, so a room has at most one even after a `kill -9`.
    At worst a draft is left behind, whose name begins with a dot and which is never taken for a room.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._names: dict[Path, str] = {}  # Each room's name by its home, so that it is read only once.

    def find(self, room: str) -> Claim | None:
        """The room's claim, whichever node holds it, or None if there is no such room."""
        return self._claim_in(self._home_of(room))

    def rooms(self) -> list[str]:
        """The names of all of this game's rooms that have not ended."""
        known = self._names
        names = {}
        for home in self._folder.claims_path.glob(f"{self._folder.prefix}*"):
            if home in known:
                names[home] = known[home]
                continue
            name = self._read(home, lambda claim: (claim.path / "name").read_bytes())
            if name is not None:
                names[home] = name.decode(errors="replace")
        self._names = names
        return list(names.values())

    def latest_part(self, room: str) -> Path | None:
        """The part that the room would resume from, or None if it has none."""
        return self._read(self._home_of(room), lambda claim: self._folder.named_by(claim.pointer))

    def _read(self, home: Path, read: Callable[[Claim], T]) -> T | None:
        """Read a file of a room's claim, or return None if it has no such file.

        A node may take the room between our finding the claim and reading it. That renames the claim, and the
        room would seem to be gone just as it comes back. So we look for the claim again.
        """
        for _ in range(_READS_MAX):
            claim = self._claim_in(home)
            if claim is None:
                return None
            try:
                return read(claim)
            except FileNotFoundError:
                if not claim.is_lost():
                    return None
        return None

    def take(self, room: str, *, create: bool) -> Claim | None:
        """Claim a room for this node, with the next epoch.

        Returns None if another node was quicker, or if there is no such room and `create` is false.
        """
        self._folder.restore_if_deleted()
        old = self.find(room)
        if old is not None:
            return self._take_over(old)
        if create:
            return self._create(room, _new_claim_name(_FIRST_EPOCH))
        return None

    def restore(self, claim: Claim, room: str) -> bool:
        """Put back a claim that is gone only because the whole folder was deleted. False if it is lost."""
        folder = self._folder
        if self.find(room) is not None:
            return False
        if claim.deletions == folder.deletions:
            time.sleep(_DELETING_SECONDS)
            folder.restore_if_deleted()
        if claim.deletions == folder.deletions:  # Another node took the room, and it has ended there.
            return False
        restored = self._create(room, claim.path.name)
        claim.deletions = folder.deletions
        return restored is not None

    def _take_over(self, old: Claim) -> Claim | None:
        path = old.path.with_name(_new_claim_name(old.epoch + 1))
        try:
            when_not_in_use(os.rename, old.path, path)
        except FileNotFoundError:
            return None
        return Claim(self._folder, path)

    def _create(self, room: str, claim_name: str) -> Claim | None:
        """Build the room's home under a hidden name, and then rename it into place.

        The rename fails if the home already holds a claim, so only one of several nodes succeeds.
        """
        home = self._home_of(room)
        draft_home = self._folder.claims_path / f".{claim_name}"
        draft_claim = draft_home / claim_name
        draft_claim.mkdir(parents=True)
        try:
            (draft_claim / "name").write_bytes(room.encode())
            # An earlier room may have left its home empty, and Windows cannot rename onto an empty folder.
            with suppress(OSError):
                home.rmdir()
            os.rename(draft_home, home)
        except OSError:
            shutil.rmtree(draft_home, ignore_errors=True)
            if self.find(room) is None:  # No other node got there first, so the volume is at fault.
                raise
            return None
        return Claim(self._folder, home / claim_name)

    def _home_of(self, room: str) -> Path:
        return self._folder.claims_path / self._folder.code_for(room)

    def _claim_in(self, home: Path) -> Claim | None:
        with suppress(FileNotFoundError):
            for name in os.listdir(home):
                if _epoch_text(name).isdecimal():
                    return Claim(self._folder, home / name)
        return None


def _new_claim_name(epoch: int) -> str:
    """The random half keeps two nodes that both want this epoch from choosing the same path."""
    return f"{epoch}-{secrets.token_hex(8)}"


def _epoch_text(claim_name: str) -> str:
    return claim_name.partition("-")[0]
