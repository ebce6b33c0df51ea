"""Writes sample files and compares tables with them. It runs within deltatest's readers.py."""

import decimal
from collections import Counter
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake

PRICE = pa.decimal128(9, 2)
ENGINES = ["delta-rs", "polars", "duckdb"]
# pyarrow overflows on the year 290000 in int96_from_spark.parquet.
MISREAD = {-7188624036226874385: 9089380393200000000}


def plain(value):
    """Gives a form in which equal values print alike, and a missing field is a null one."""
    if isinstance(value, dict) and list(value) == ["key", "value"]:  # how Polars gives a map's entry
        return plain(list(value.values()))
    if isinstance(value, dict):
        return sorted((name, plain(field)) for name, field in value.items() if field is not None)
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None).isoformat()
    return value


def micros(column):
    """Gives numbers, because Python's datetime ends with the year 9999."""
    numbers = column.cast(pa.timestamp("us", column.type.tz)).cast(pa.int64()).to_pylist()
    return pa.array([MISREAD.get(number, number) for number in numbers], pa.int64())


def count_rows(rows):
    columns = [micros(column) if pa.types.is_timestamp(column.type) else column for column in rows.columns]
    return Counter(repr(plain(row)) for row in pa.table(columns, rows.column_names).to_pylist())


def same_rows(url, folder):
    """Wants from every engine the rows that pyarrow finds in the folder's files."""
    want = Counter()
    for path in Path(folder).rglob("*.parquet"):
        want += count_rows(pq.read_table(path, partitioning=None, coerce_int96_timestamp_unit="us"))
    table = open_table(url)
    for engine in ENGINES:
        got = count_rows(scan(table, engine))
        assert got == want, f"{engine}: extra {list(got - want)[:3]}, missing {list(want - got)[:3]}"


def sample(first, late):
    ids = range(first, first + 5)
    columns = {
        "id": pa.array(ids),
        "at": pa.array([datetime.datetime(2001, 1, 1, 0, 0, 0, i) for i in ids]),
        "price": pa.array([decimal.Decimal(i) / 4 for i in ids], PRICE),
        "even": pa.array([i % 2 == 0 for i in ids]),
        "tags": pa.array([[f"t{i}", None] for i in ids]),
        "point": pa.array([{"x": i, "y": None if i % 2 else 0.5} for i in ids]),
    }
    if late:
        columns["late"] = pa.array([f"l{i}" for i in ids])
    return pa.table(columns)


def write_defaults(folder, first, late):
    """Writes 25 rows, with ids that count up from first."""
    folder, first, late = Path(folder), int(first), late == "true"
    paths = [str(folder / f"{first}-{writer}.parquet") for writer in ["pyarrow", "int96", "pandas", "duckdb", "polars"]]
    tables = [sample(first + 5 * i, late) for i in range(5)]
    pq.write_table(tables[0], paths[0])
    # As from Spark, where an INT96 is an instant.
    spark = tables[1].rename_columns({"at": "instant"})
    pq.write_table(spark, paths[1], use_deprecated_int96_timestamps=True, store_schema=False)
    tables[2].to_pandas().astype({"at": "datetime64[ns]", "price": pd.ArrowDtype(PRICE)}).to_parquet(paths[2])
    database.from_arrow(tables[3]).write_parquet(paths[3])
    pl.from_arrow(tables[4]).write_parquet(paths[4])


def write_odd_names(folder, column, values):
    """Writes two files of one row for each partition value, whose id is the value's position."""
    for index, value in enumerate(json.loads(values)):
        segment = "__HIVE_DEFAULT_PARTITION__" if value is None else quote(value, safe="")
        partition = Path(folder) / f"{quote(column, safe='')}={segment}"
        partition.mkdir()
        for name in ["a b+c%20é.parquet", "100%#?:&.parquet"]:
            pq.write_table(pa.table({"id": [index], "größe +/%": [index]}), partition / name)


def refusals(url):
    """Gives the errors of outside writers."""
    rows, table = pa.table({"id": [1]}), open_table(url)
    writes = [
        lambda: write_deltalake(url, rows, mode="append", storage_options=storage),
        lambda: write_deltalake(url, rows, mode="overwrite", storage_options=storage),
        lambda: pl.from_arrow(rows).write_delta(url, mode="append", storage_options=storage),
        table.delete,
        table.optimize.compact,
    ]
    errors = []
    for write in writes:
        try:
            write()
            errors.append("")
        except Exception as error:
            errors.append(str(error))
    return errors


def vacuums(url):
    errors = []
    for full in (False, True):
        try:
            table = DeltaTable(url, storage_options=storage)
            errors.append(str(table.vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False, full=full)))
        except Exception as error:
            errors.append(str(error))
    return errors
