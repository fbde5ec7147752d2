"""The batches of a Parquet file or folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensembles.data.errors import listing

BATCH_CELLS = 1 << 22  # enough to hide the fixed cost of a batch
MIN_BATCH_ROWS = 4096
BUFFER_BYTES = 1 << 16  # for each column; with no buffer, Arrow reads a whole row group at once


@dataclass(frozen=True)
class ParquetSource:
    path: str
    target: str | list[str] | None
    weight: str | None
    columns: list[str] | None

    def __call__(self) -> Iterator[tuple[Any, ...]]:
        import pyarrow.parquet as pq

        dataset = pq.ParquetDataset(self.path)
        if not dataset.files:
            raise FileNotFoundError(f"The folder {self.path!r} holds no Parquet file.")
        # Files are read one by one, as a scan would fill a file's absent columns with nulls.
        for fragment in dataset.fragments:
            with pq.ParquetFile(fragment.path, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
                yield from self._read(file, _folder_keys(fragment), fragment.path)

    def _read(self, file: Any, keys: dict[str, Any], path: str) -> Iterator[tuple[Any, ...]]:
        import pyarrow as pa

        stored = file.schema_arrow.names
        keys = {name: value for name, value in keys.items() if name not in stored}
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        others = [self.target] if isinstance(self.target, str) else list(self.target or ())
        others += [] if self.weight is None else [self.weight]
        features = self.columns or [name for name in (*stored, *keys) if name not in others + index]
        if absent := [name for name in features + others if name not in (*stored, *keys)]:
            raise ValueError(
                f"{os.path.basename(path)!r} has no column {listing(absent)}. Its columns are "
                f"{listing(stored)}."
            )
        wanted = [name for name in dict.fromkeys(features + others) if name in stored]
        n_rows = max(BATCH_CELLS // max(len(wanted), 1), MIN_BATCH_ROWS)
        for batch in file.iter_batches(n_rows, columns=wanted, use_threads=False):
            for name, value in keys.items():
                codes = np.zeros(len(batch), np.int8)
                batch = batch.append_column(name, pa.DictionaryArray.from_arrays(codes, [value]))
            y = None
            if self.target is not None:
                y = (batch.column if isinstance(self.target, str) else batch.select)(self.target)
            yield batch.select(features), y, None if self.weight is None else batch[self.weight]


def _folder_keys(fragment: Any) -> dict[str, Any]:
    """The columns that folders such as `year=2024` stand for."""
    from pyarrow.dataset import get_partition_keys

    return dict(get_partition_keys(fragment.partition_expression))
