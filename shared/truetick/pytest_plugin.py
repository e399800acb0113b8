"""The `truetick_rig` fixture. pytest always loads this file, so it imports the engine only on use."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from truetick.testing import Rig


@pytest.fixture
def truetick_rig(tmp_path: Path) -> Iterator[Callable[..., "Rig"]]:
    """Makes a `truetick.testing.Rig` that records. A test that fails shows where its recording is."""
    from truetick.testing import Rig

    rigs: list[Rig] = []

    def make(game: Any, **options: Any) -> Rig:
        if (path := options.setdefault("record", tmp_path / f"rig-{len(rigs) + 1}.ttr")) is not None:
            print(f"truetick is recording this run to {path}")
        rigs.append(Rig(game, **options))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.close()
