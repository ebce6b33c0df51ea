"""Reads Delta tables. pyproc's serve.py follows it, and fills in storage."""

import datetime
import json

import duckdb
import polars as pl
import pyarrow.compute as pc
from deltalake import DeltaTable

storage = {}
database = duckdb.connect(config={"autoinstall_known_extensions": False})


class DuckColumn:
    """Compares with constants, where DuckDB's own expressions would take a string for a column's name."""

    def __init__(self, name):
        self.column = duckdb.SQLExpression('"' + name.replace('"', '""') + '"')

    def __eq__(self, value):
        return self.column == duckdb.ConstantExpression(value)

    def __lt__(self, value):
        return self.column < duckdb.ConstantExpression(value)

    def __gt__(self, value):
        return self.column > duckdb.ConstantExpression(value)

    def __ge__(self, value):
        return self.column >= duckdb.ConstantExpression(value)

    def is_null(self):
        return self.column.isnull()


def open_table(url, version=None):
    return DeltaTable(url, version=version, storage_options=storage)


def scan(table, engine, where=""):
    """Gives the rows as an Arrow table. Each engine gets the filter itself, so that it skips files by it."""

    def condition(col):
        return eval(where, {"col": col, "datetime": datetime})

    if engine.startswith("polars"):
        frame = pl.scan_delta(table, storage_options=storage, use_pyarrow=engine == "polars-pyarrow")
        return (frame.filter(condition(pl.col)) if where else frame).collect().to_arrow()
    dataset = table.to_pyarrow_dataset()
    if engine == "duckdb":
        rows = database.from_arrow(dataset)
        if where:
            rows = rows.filter(condition(DuckColumn))
        return rows.to_arrow_table()
    return dataset.to_table(filter=condition(pc.field) if where else None)


def read(url, query, version=None):
    query, table = json.loads(query), open_table(url, version)
    rows = scan(table, query["engine"], query["where"])
    total = pc.sum(rows[query["sum"]]).as_py() if query["sum"] else 0
    return {"version": table.version(), "files": len(table.file_uris()), "rows": len(rows), "sum": total or 0}


def read_each(url, query):
    return [read(url, query, version) for version in range(open_table(url).version() + 1)]
