"""Writes inputs with things that a merge should keep, and checks the merged files."""

import datetime as dt
import sys
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

root = Path(sys.argv[2])
VERSION, LEGACY = "org.apache.spark.version", "org.apache.spark.legacyDateTime"
OLD, NEW = {"on": [dt.date(1500, 1, 1)]}, {"on": [dt.date(2001, 1, 1)]}
OLD_TIME = {"at": [dt.datetime(1850, 1, 1)]}


def add(case, columns, keys=None, **options):
    (root / case).mkdir(exist_ok=True)
    path = root / case / f"{len(list((root / case).iterdir()))}.parquet"
    pq.write_table(pa.table(columns, metadata=keys), path, **options)


def write():
    for n in range(2):
        ids = range(n * 20_000, (n + 1) * 20_000)
        rows = {"id": [2 * i for i in ids], "kind": [f"k{2 * (i % 50)}" for i in ids], "plain": list(ids)}
        add("blooms", rows, bloom_filter_options={"id": {"ndv": 20_000}, "kind": {"ndv": 50}})
        add("keys", {"id": [n]}, {"geo": "same", "batch": str(n), "pandas": "{}"})
        add("grown", {"id": [n], f"new{n}": [n]}, {"geo": "same", "pandas": "{}"})
        add("int96", OLD_TIME, {VERSION: "3.0.1"}, use_deprecated_int96_timestamps=True)
    add("ids", {"id": [1], "s": [{"l": [1]}]})
    add("partition", {"day": [dt.date(2001, 1, 2)], "id": [1]})
    add("partition", {"id": [2]})
    add("legacy", OLD, {VERSION: "2.4.8"})
    add("legacy", NEW, {VERSION: "3.5.1"})
    add("modern", NEW, {VERSION: "3.5.1", LEGACY: ""})
    add("modern", OLD)
    add("both-calendars", OLD, {VERSION: "2.4.8"})
    add("both-calendars", OLD, {VERSION: "3.5.1"})


def keys(case):
    return {key.decode(): value.decode() for key, value in pq.read_metadata(root / f"{case}.parquet").metadata.items()}


def excluded(column, value):
    probe = "SELECT bool_and(bloom_filter_excludes) FROM parquet_bloom_probe(?, ?, ?)"
    return duckdb.execute(probe, [str(root / "blooms.parquet"), column, value]).fetchone()[0]


def check():
    assert not any(excluded("id", 2 * i) for i in range(0, 40_000, 499))
    assert not any(excluded("kind", f"k{2 * i}") for i in range(50))
    assert sum(excluded("id", 2 * i + 1) + excluded("kind", f"k{2 * i + 1}") for i in range(50)) > 90
    assert not excluded("plain", -1)

    assert keys("keys") == {"geo": "same", "pandas": "{}"}
    assert keys("grown") == {"geo": "same"}
    assert LEGACY in keys("legacy") and LEGACY in keys("int96")
    assert keys("modern") == {VERSION: "3.5.1"}

    ids = duckdb.execute("SELECT name, field_id FROM parquet_schema(?) WHERE field_id > 0", [str(root / "ids.parquet")])
    assert ids.fetchall() == [("id", 1), ("s", 2), ("l", 3), ("element", 4)]
    assert pq.read_table(root / "partition.parquet").to_pydict() == {"day": [dt.date(2001, 1, 2)] * 2, "id": [1, 2]}


{"write": write, "check": check}[sys.argv[1]]()
