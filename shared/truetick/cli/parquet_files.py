"""Writes the tables of a recording as Parquet, in memory that does not grow with its length."""

from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from truetick.replay import Moment
from truetick.replay.arrow_tables import ArrowBatcher, fullest
from truetick.world.arrow import pyarrow

# Of all the tables' batches together. Over: the largest table's become a row group. A writer keeps a note of
# each row group until it closes, so many small ones would take more memory than this does.
HELD_BYTES_MAX = 2**24


class ParquetFiles:
    """A file for each table. Use it in a `with`, and `finish` before leaving that."""

    def __init__(self, paths: Mapping[str, Path], batchers: Mapping[str, ArrowBatcher]) -> None:
        from pyarrow import parquet

        self._batchers = batchers
        self._held: dict[str, list[Any]] = {name: [] for name in paths}
        self._held_bytes = Counter[str]()
        self._rows = 0
        self._writers = {}
        with ExitStack() as stack:
            for name, path in paths.items():
                writer = parquet.ParquetWriter(path, batchers[name].take().schema, compression="zstd")
                self._writers[name] = stack.enter_context(writer)
            self._to_close = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._to_close.close()

    def add(self, name: str, moment: Moment) -> None:
        self._batchers[name].add(moment)
        full = fullest(self._batchers)
        if full is not None:
            self._hold_batch(full)
            if self._held_bytes.total() >= HELD_BYTES_MAX:
                ((largest, _),) = self._held_bytes.most_common(1)
                self._write_row_group(largest)

    def finish(self) -> int:
        """Write what is left, and return how many rows there were in all."""
        for name in self._writers:
            self._hold_batch(name)
            self._write_row_group(name)
        return self._rows

    def _hold_batch(self, name: str) -> None:
        batch = self._batchers[name].take()
        self._held[name].append(batch)
        self._held_bytes[name] += batch.nbytes

    def _write_row_group(self, name: str) -> None:
        table = pyarrow().concat_tables(self._held[name])
        self._writers[name].write_table(table)
        self._rows += len(table)
        self._held[name] = []
        del self._held_bytes[name]
        del table
        pyarrow().default_memory_pool().release_unused()  # It would hoard a little more with each row group.
