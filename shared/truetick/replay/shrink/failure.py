"""What went wrong, and whether two runs went wrong in the same way, even if one ran in another process."""

import os
import traceback
from collections.abc import Collection

from truetick.errors import GameCrash, game_frames
from truetick.replay.condition import Condition

# An expression came true, or the game raised.
Failure = Condition | GameCrash


def signature(error: BaseException, skipped_files: Collection[str] = ()) -> str:
    """Return what two exceptions share if they are the same bug: the type, and the game's lines on the stack.

    All of those lines count, because one helper may raise for the mistakes of two different callers.
    """
    name = type(error).__name__
    if isinstance(error, RecursionError):  # Where it strikes depends on how deep the stack was to begin with.
        return name
    places = []
    for frame in game_frames(traceback.extract_tb(error.__traceback__)):
        if frame.filename not in skipped_files:
            places.append(f"{os.path.basename(frame.filename)}:{frame.lineno}")
    if not places:  # The engine found the fault after the hook had returned.
        return name
    return f"{name} at {', '.join(dict.fromkeys(places))}"


def is_the_same_crash(crash: GameCrash, original: GameCrash) -> bool:
    return crash.where == original.where and signature(crash.error) == signature(original.error)
