"""Writes files with real engines into the folder given. Each subfolder of "good" is the input of one merge."""

import datetime as dt
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

root = Path(sys.argv[1])
NOON = dt.datetime(2024, 2, 29, 12, 0, 1)
EARLY = dt.datetime(1969, 12, 31, 23, 59, 59, 999001)


def target(case):
    folder = root / case
    folder.mkdir(parents=True, exist_ok=True)
    return str(folder / f"{len(list(folder.iterdir()))}.parquet")


def arrow(case, columns, **options):
    pq.write_table(pa.table(columns), target(case), **options)


def duck(case, query):
    duckdb.sql(f"COPY ({query}) TO '{target(case)}'")


def defaults():
    rows = pa.table({
        "id": [1, 2, 3],
        "name": ["", None, "é"],
        "at": [NOON, EARLY, None],
        "on": [NOON.date(), None, EARLY.date()],
        "price": pa.array([Decimal("1.50"), Decimal("-999.99"), None], pa.decimal128(12, 2)),
        "ratio": [0.1, float("nan"), None],
        "ok": [True, None, False],
        "tags": [["a", None], [], None],
        "point": [{"x": 1.5, "y": "b"}, None, {"x": None, "y": "a"}],
    })
    arrow("good/defaults", rows.select(rows.column_names[::-1]))
    pl.from_arrow(rows).write_parquet(target("good/defaults"))
    duckdb.register("rows", rows)
    duck("good/defaults", "FROM rows")
    frame = rows.select(["id", "name", "at"]).to_pandas().astype({"at": "datetime64[ns]", "name": "category"})
    frame.to_parquet(target("good/defaults"))
    arrow("good/defaults", rows, compression="zstd", use_compliant_nested_type=False, data_page_version="2.0",
          use_dictionary=False, store_decimal_as_integer=True, row_group_size=1)
    arrow("good/defaults", rows.slice(0, 0))


def timestamps():
    for unit in ("s", "ms", "us", "ns"):
        arrow("good/naive", {"at": pa.array([NOON, None], pa.timestamp(unit))})
        arrow("good/zoned", {"at": pa.array([NOON, None], pa.timestamp(unit, "Europe/Paris"))})
    spark = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    arrow("good/zoned", {"at": [NOON, EARLY]}, **spark)
    arrow("good/int96", {"at": [NOON, EARLY, None]}, **spark)
    arrow("good/int96", {"at": [dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1)]}, **spark)
    arrow("good/paris", {"at": pa.array([NOON], pa.timestamp("us", "Europe/Paris"))})
    arrow("opaque/nanos", {"when": pa.array([1001], pa.timestamp("ns"))})


def numbers():
    for bits in (8, 16, 32, 64):
        arrow(f"good/uint{bits}", {"n": pa.array([0, 2**bits - 1, None], f"uint{bits}")})
        arrow("good/integers", {"n": pa.array([-(2 ** (bits - 1)), 2 ** (bits - 1) - 1], f"int{bits}")})
    arrow("good/integers", {"n": pa.array([2**32 - 1], "uint32")})
    for bits in (16, 32, 64):
        arrow("good/floats", {"n": np.array([-1.5, 2**-24, 0.1], f"float{bits}")})
    arrow("good/float32", {"n": np.array([-0.1, 0.1], "float32")})
    huge = [Decimal("-" + "9" * 36 + ".99"), Decimal("-0.01"), Decimal("1.28"), None]
    arrow("good/decimals", {"n": pa.array(huge, pa.decimal128(38, 2))})
    duck("good/decimals", "SELECT -2.56::DECIMAL(38,2) AS n")
    arrow("opaque/decimal256", {"when": pa.array([Decimal(10**50)], pa.decimal256(60, 0))})


def nested():
    arrow("good/evolved", {"s": [{"a": [1, 2]}, None, {"a": None}, {"a": []}]})
    arrow("good/evolved", {"s": [{"b": {"c": ["x"]}, "a": [3]}], "m": pa.array(
        [[("k", 1), ("l", None)]], pa.map_(pa.string(), pa.int64()))})
    required = pa.schema([pa.field("s", pa.struct([pa.field("d", pa.int64(), False)]), False)])
    pq.write_table(pa.table({"s": [{"d": 4}]}, required), target("good/evolved"))
    arrow("good/evolved_list", {"l": [[{"a": [1, 2, 3]}, None, {"a": []}], [], None]})
    arrow("good/evolved_list", {"l": [[{"b": "x"}, {"b": None}]]})
    long_lists = [list(range(i % 700)) if i % 5 else None for i in range(1500)]
    arrow("good/long_lists", {"l": long_lists}, data_page_size=2000, row_group_size=1000)


def oddities():
    pd.DataFrame({"id": [1], "note": [None], "tags": [[]]}).to_parquet(target("good/untyped"))
    arrow("good/untyped", {"id": [2], "note": ["x"], "tags": [["y"]]})
    duck("good/json", """SELECT '{"a":1}'::JSON AS j, 'a'::ENUM('a') AS e""")
    arrow("good/fixed", {"b": pa.array([b"ab"], pa.binary(2)), "v": pa.array([[1, 2]], pa.list_(pa.int64(), 2))})
    arrow("good/bounded", {
        "all_null": pa.array([None, None], pa.int64()), "ok": [True, False], "bytes": [b"a", None], "l": [[1], None],
        "s": [{"x": 1}, None], "at": [NOON, EARLY], "on": [NOON.date(), EARLY.date()], "big": [2**62 + 1, 2**62 + 3],
        "m": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int64())),
    })
    arrow("good/date64", {"d": pa.array([NOON.date()], pa.date64())})
    duck("good/long_strings", "SELECT repeat('z', 300) AS s UNION ALL SELECT repeat('a', 300)")
    for letter in "ab":
        pd.DataFrame({"c": pd.Categorical(f"{letter}{i}" for i in range(100))}).to_parquet(target("good/categories"))
    arrow("opaque/time", {"when": [dt.time(1, 2, 3)]})
    arrow("opaque/duration", {"when": [dt.timedelta(seconds=1)]})


for write in (defaults, timestamps, numbers, nested, oddities):
    write()
