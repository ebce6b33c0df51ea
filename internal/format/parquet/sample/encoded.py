"""Writes a subfolder of files for each way of encoding that a careless merge would undo."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

FILES = 8
root, rows = Path(sys.argv[1]), int(sys.argv[2])
random = np.random.default_rng(1)


def paths(shape: str) -> Iterator[tuple[int, Path]]:
    (root / shape).mkdir(parents=True)
    for n in range(FILES):
        yield n, root / shape / f"input-{n}.parquet"


def events(n: int) -> pa.Table:
    return pa.table(
        {
            "id": np.arange(n * rows, (n + 1) * rows),
            "user": random.integers(0, 50_000, rows),
            "page": [f"/products/{page}/reviews" for page in random.zipf(1.3, rows)],
            "amount": random.integers(0, 100_000, rows) / 100,
        }
    )


texts = pa.array([random.bytes(1000).hex() for _ in range(200)])
for _, path in paths("repeated-strings"):
    pq.write_table(pa.table({"text": texts.take(random.integers(0, len(texts), rows // 8))}), path)

for n, path in paths("delta-series"):
    ticks = np.arange(n * rows, (n + 1) * rows)
    series = {
        "at": pa.array(1_700_000_000_000_000 + ticks * 1_000_000, pa.timestamp("us")),
        "total": 3 * ticks + random.integers(0, 3, rows),
    }
    pq.write_table(pa.table(series), path, use_dictionary=False, column_encoding="DELTA_BINARY_PACKED")

for n, path in paths("zstd-polars"):
    pl.DataFrame(events(n)).write_parquet(path)

for n, path in paths("zstd-pyarrow"):
    pq.write_table(events(n), path, compression="zstd")
