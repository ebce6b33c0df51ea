"""Writes tables with another catalog, and registers them. It runs within icebergtest's prelude.py."""

# ruff: noqa: F821 (connect comes from prelude.py)

import datetime as dt
import gzip
import json
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat, ManifestContent, ManifestEntry, ManifestEntryStatus, ManifestWriterV2
from pyiceberg.schema import Schema
from pyiceberg.table import StaticTable
from pyiceberg.transforms import BucketTransform, DayTransform
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, NestedField, StringType

COLUMNS = pa.schema([("id", pa.int64()), ("k", pa.string())])
POSITIONS = Schema(NestedField(2147483546, "file_path", StringType(), True), NestedField(2147483545, "pos", LongType(), True))


def store_properties(url):
    return {key: value for key, value in connect(url).properties.items() if key.startswith("s3.")}


def create(url, location, columns=COLUMNS, **properties):
    catalog = InMemoryCatalog("old", warehouse=location, **store_properties(url))
    catalog.create_namespace("old")
    return catalog.create_table("old.t", columns, location=location, properties=properties)


def append(table, *rows):
    table.append(pa.Table.from_pylist(list(rows), table.schema().as_arrow()))


def rows_of(table, condition="true"):
    return sorted(table.scan(condition).to_arrow().to_pylist(), key=lambda row: row["id"])


def write_parquet(table, url, rows):
    with table.io.new_output(url).create() as out:
        pq.write_table(rows, out)
    return url


def describe(table, content, columns, rows, partition=(), **more):
    """Writes a file with field ids, and returns what a manifest says of it."""
    url = write_parquet(table, f"{table.location()}/data/{uuid.uuid4()}.parquet", pa.table(rows, schema_to_pyarrow(columns)))
    facts = {"record_count": len(rows[0]), "file_size_in_bytes": len(table.io.new_input(url)), "file_format": FileFormat.PARQUET}
    file = DataFile.from_args(content=content, file_path=url, partition=Record(*partition), **(facts | more))
    file.spec_id = table.spec().spec_id
    return file


def data(table, rows, partition=(), **more):
    return describe(table, DataFileContent.DATA, table.schema(), rows, partition, **more)


def by_position(table, file, positions, partition=()):
    return describe(table, DataFileContent.POSITION_DELETES, POSITIONS, [[file.file_path] * len(positions), positions], partition)


def by_value(table, column, values, partition=()):
    columns = table.schema().select(column)
    return describe(table, DataFileContent.EQUALITY_DELETES, columns, [values], partition, equality_ids=[columns.fields[0].field_id])


class DeletesWriter(ManifestWriterV2):
    def content(self):
        return ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}


def commit(table, files=(), deletes=()):
    """Makes one snapshot. PyIceberg has no call that adds delete files."""
    with table.transaction() as change, change.update_snapshot().fast_append() as snapshot:
        for file in files:
            snapshot.append_data_file(file)
        if deletes:
            with DeletesWriter(table.spec(), table.schema(), snapshot.new_manifest_output(), snapshot.snapshot_id, "null") as writer:
                for file in deletes:
                    writer.add(ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, snapshot_id=snapshot.snapshot_id, data_file=file))
            snapshot._process_manifests = lambda manifests: [*manifests, writer.to_manifest_file()]


def write_evolved(url, location):
    """Has three specs, a dropped column that files still have, and position deletes. No file knows the name that a column once had."""
    columns = pa.schema([("id", pa.int64()), ("first", pa.string()), ("gone", pa.int32()), ("at", pa.timestamp("us"))])
    table = create(url, location, columns, **{"history.expire.max-snapshot-age-ms": "1", "gc.enabled": "true", "owner": "ann"})
    table.update_schema().rename_column("first", "k").commit()
    first = data(table, [[1, 2, 3], ["a", "b", None], [1, 2, 3], [None] * 3])
    commit(table, [first])
    table.update_spec().add_identity("k").commit()
    append(table, {"id": 4, "k": "a b/c"}, {"id": 5}, {"id": 6, "k": "x"})
    table.delete("id = 6")
    table.update_schema().delete_column("gone").add_column("note", StringType()).add_column("brief", LongType()).commit()
    table.update_schema().delete_column("brief").commit()
    table.update_spec().remove_field("k").commit()
    commit(table, deletes=[by_position(table, first, [1])])
    table.update_spec().add_field("at", DayTransform()).add_field("id", BucketTransform(1)).commit()
    append(table, {"id": 7, "at": dt.datetime(2026, 1, 2, 3), "note": "n"})
    return table.metadata_location


def write_renamed(url, location, features="auto"):
    columns = pa.schema([("id", pa.int64()), ("k", pa.string()), ("n", pa.int64()), ("s", pa.struct([("a", pa.int64())]))])
    table = create(url, location, columns, **{"weir.delta.features": features})
    table.update_spec().add_identity("k").commit()
    append(table, {"id": 1, "k": "a", "n": 5, "s": {"a": 1}})
    table.update_schema().rename_column("n", "count").delete_column("s").commit()
    table.update_schema().add_column("s", StringType()).commit()
    append(table, {"id": 2, "k": "a", "s": "new"})
    return table.metadata_location


def write_widened(url, location, partitioned=False):
    table = create(url, location, pa.schema([("id", pa.int32()), ("k", pa.string())]))
    if partitioned:
        table.update_spec().add_identity("id").commit()
    append(table, {"id": 1, "k": "a"})
    table.update_schema().update_column("id", LongType()).commit()
    append(table, {"id": 1 << 40})
    return table.metadata_location


def write_odd(url, location):
    """Has a column that its files store under another name."""
    table = create(url, location, COLUMNS.append(pa.field("@a b", pa.int64())), **{"weir.delta.features": "auto"})
    append(table, {"id": 1, "k": "a", "@a b": 5})
    return table.metadata_location


def write_added(url, location):
    """Has a file without field ids, from when it was of version 1, and metadata in gzip."""
    table = create(url, location, **{"format-version": "1"})
    table.add_files([write_parquet(table, location + "/plain.parquet", pa.table([[1], ["a"]], COLUMNS))])
    with table.transaction() as change:
        change.upgrade_table_version(2)
    append(table, {"id": 2, "k": "b"})
    with table.io.new_output(location + "/metadata/packed.gz.metadata.json").create() as out:
        out.write(gzip.compress(table.metadata.model_dump_json().encode()))
    return location + "/metadata/packed.gz.metadata.json"


def write_empty(url, location):
    return create(url, location).metadata_location


def write_upserted(url, location):
    """Keeps 1 in b, the second 2, 3, and 6 and 8, which came after or with their deletes."""
    table = create(url, location)
    commit(table, [data(table, [[3, 7], ["a", None]])])
    table.update_spec().add_identity("k").commit()
    commit(table, [data(table, [[1, 2, 4], ["a"] * 3], ["a"]), data(table, [[1, 5], ["b"] * 2], ["b"])])
    again, never = data(table, [[2, 2], ["a"] * 2], ["a"]), data(table, [[9], ["a"]], ["a"])
    late = data(table, [[8], ["a"]], ["a"])
    positions = [by_position(table, file, [0], ["a"]) for file in (again, never, late)]
    commit(table, [again], [by_value(table, "id", [1, 2, 3], ["a"]), *positions])
    commit(table, [late])
    table.update_spec().remove_field("k").commit()
    commit(table, deletes=[by_value(table, "id", [4, 5, 6]), by_value(table, "k", [None])])
    commit(table, [data(table, [[6], ["c"]])])
    return table.metadata_location


def specs_by(*transforms):
    field = {"source-id": 1, "field-id": 1000, "name": "part"}
    return {"partition-specs": [{"spec-id": n, "fields": [field | {"transform": name}]} for n, name in enumerate(transforms)]}


def write_unfit(url, location, kind):
    if kind == "renamed":
        return write_renamed(url, location, "unmapped")
    if kind == "widened partitions":
        return write_widened(url, location, partitioned=True)
    properties = {"version 1": {"format-version": "1"}, "keyed": {"weir.key": "id"}, "basic": {"weir.delta.features": "basic"}}
    table = create(url, location, **properties.get(kind, {}))
    file = data(table, [[1, 2], ["a", "b"]])
    append(table, {"id": 3})
    changes = {}
    match kind:
        case "version 3":
            changes = {"format-version": 3}
        case "branch":
            table.manage_snapshots().create_branch(table.current_snapshot().snapshot_id, "audit").commit()
        case "tag":
            table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "v1").commit()
        case "orc":
            commit(table, [data(table, [[1], ["a"]], file_format=FileFormat.ORC)])
        case "outside":
            table.add_files([write_parquet(table, location + "-other/a.parquet", pa.table([[1], ["a"]], COLUMNS))])
        case "lost":
            commit(table, [file])
            table.io.delete(file.file_path)
        case "no mapping":
            table.add_files([write_parquet(table, location + "/a.parquet", pa.table([[1], ["a"]], COLUMNS))])
            changes = {"properties": {}}
        case "basic":
            commit(table, [file], [by_position(table, file, [0])])
        case "deletes by a dropped column":
            commit(table, deletes=[by_value(table, "k", [None])])
            table.update_schema().delete_column("k").commit()
        case "void":
            changes = specs_by("void")
        case "reused id":
            changes = specs_by("bucket[2]", "bucket[3]")
    with table.io.new_output(location + "/metadata/last.metadata.json").create() as out:
        out.write(json.dumps(json.loads(table.metadata.model_dump_json()) | changes).encode())
    return location + "/metadata/last.metadata.json"


def register(url, name, metadata):
    connect(url).register_table("default." + name, metadata)


def want_as_source(url, name, metadata):
    source, table = StaticTable.from_metadata(metadata, store_properties(url)), connect(url).load_table("default." + name)
    assert table.schema().as_struct() == source.schema().as_struct(), table.schema()
    assert table.specs() == source.specs() and table.spec() == source.spec(), table.specs()
    assert table.metadata.last_column_id == source.metadata.last_column_id
    assert table.metadata.table_uuid == source.metadata.table_uuid
    for condition in ["true", "id > 1", "k = 'a'", "k IS NULL"]:
        assert rows_of(table, condition) == rows_of(source, condition), (condition, rows_of(table, condition))


def append_through_weir(url, name, row):
    append(connect(url).load_table("default." + name), json.loads(row))


def read_column(url, name, column):
    return [row[column] for row in rows_of(connect(url).load_table("default." + name))]
