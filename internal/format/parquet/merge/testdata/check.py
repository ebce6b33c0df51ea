"""Reads a list of checks as JSON on standard input, and fails if real readers disagree with any of them."""

import datetime as dt
import json
import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable


def plain(value):
    """Gives a form in which equal values compare equal, and a missing field equals a null one."""
    if isinstance(value, dict):
        return {name: plain(field) for name, field in value.items() if field is not None}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, dt.datetime) and value.tzinfo:
        return value.astimezone(dt.UTC).replace(tzinfo=None)
    return "NaN" if value != value else value


def read(path, check):
    return pq.read_table(path, partitioning=None, coerce_int96_timestamp_unit=check["int96Unit"])


def same_rows(check):
    inputs = [read(path, check) for path in check["inputs"]]
    output = read(check["file"], check)
    want = [row for table in inputs for row in plain(table.to_pylist())]
    assert plain(output.to_pylist()) == want, f"got {output.to_pylist()[:9]}, want {want[:9]}"
    if check["sameTypes"]:
        types = [[str(field.type) for field in table.schema] for table in (output, inputs[0])]
        assert types[0] == types[1], types


def has_order(kind):
    return not pa.types.is_duration(kind) and not isinstance(kind, pa.BaseExtensionType)


def true_footer(check):
    """Readers skip row groups by the footer's bounds."""
    file = pq.ParquetFile(check["file"])
    for index in range(file.num_row_groups):
        rows = file.read_row_group(index)
        for chunk in map(file.metadata.row_group(index).column, range(file.metadata.num_columns)):
            name, stats = chunk.path_in_schema, chunk.statistics
            if name in rows.column_names and stats and stats.has_min_max and has_order(rows[name].type):
                bounds = pc.min_max(rows[name]).as_py()
                assert stats.min <= bounds["min"] and bounds["max"] <= stats.max, name


def delta_table(folder, check):
    features = ["timestampNtz"]
    path = Path(shutil.copy(check["file"], folder / "f.parquet"))
    actions = [
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features,
                      "writerFeatures": features}},
        {"metaData": {"id": "t", "format": {"provider": "parquet", "options": {}}, "partitionColumns": [],
                      "schemaString": json.dumps(check["schema"]), "configuration": {}}},
        {"add": {"path": path.name, "size": path.stat().st_size, "partitionValues": {}, "modificationTime": 1,
                 "dataChange": True, "stats": check["stats"]}},
    ]
    (folder / "_delta_log").mkdir()
    (folder / "_delta_log" / f"{0:020}.json").write_text("\n".join(map(json.dumps, actions)))
    return DeltaTable(folder)


def reads_as_delta(check):
    want = read(check["file"], check)
    with tempfile.TemporaryDirectory() as folder:
        table = delta_table(Path(folder), check)
        dataset, frame = table.to_pyarrow_dataset(), pl.scan_delta(table)
        rows = dataset.to_table()
        assert plain(rows.to_pylist()) == plain(want.to_pylist()), "delta-rs reads other rows"
        assert frame.collect().equals(pl.from_arrow(rows)), "Polars reads other rows"
        for name in rows.column_names[:9]:
            column = rows[name]
            assert dataset.count_rows(filter=pc.field(name).is_null()) == column.null_count, f"nulls of {name}"
            if pa.types.is_nested(column.type) or column.null_count == len(column):
                continue
            for bound in pc.min_max(column).values():
                count = pc.sum(pc.equal(column, bound)).as_py()
                assert dataset.count_rows(filter=pc.field(name) == bound) == count, f"delta-rs skips {name}={bound}"
                value = pl.lit(bound.as_py(), frame.collect_schema()[name])
                assert len(frame.filter(pl.col(name) == value).collect()) == count, f"Polars skips {name}={bound}"


failed = False
for check in json.load(sys.stdin):
    steps = [same_rows, true_footer] if check["inputs"] else []
    for step in steps + ([reads_as_delta] if "schema" in check else []):
        try:
            step(check)
        except Exception as error:
            failed = True
            print(f"{check['name']}: {step.__name__}: {error!r}"[:1200])
sys.exit(failed)
