"""Uses the catalog as PyIceberg's users do. It runs within icebergtest's prelude.py."""

# ruff: noqa: F821 (connect, read_ids and storage come from prelude.py)

import datetime as dt
import multiprocessing
import traceback
import zlib
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
from pyiceberg.exceptions import BadRequestError, CommitFailedException, ValidationException
from pyiceberg.expressions import EqualTo, GreaterThan, IsNull
from pyiceberg.table import StaticTable
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import ListType, LongType, MapType, StringType

EVENT = pa.schema([("id", pa.int64()), ("user", pa.int64()), ("day", pa.date32())])


def events(ids, day=1):
    return pa.Table.from_pylist([{"id": n, "user": n % 3, "day": dt.date(2026, 1, day)} for n in ids], EVENT)


def create(url, name, appends):
    catalog = connect(url)
    catalog.create_namespace_if_not_exists("lake")
    # PyIceberg's own retries would hide Weir's refusals.
    properties = {"weir.appends": appends} | ({"commit.retry.num-retries": "0"} if appends == "strict" else {})
    with catalog.create_table_transaction(name, EVENT, properties=properties) as staged, staged.update_spec() as spec:
        spec.add_identity("day")


def append_from_processes(url, other_url, name, writers, times):
    """Forks, so this process must not have opened the object store yet."""

    def write(writer):
        try:
            table = connect([url, other_url][writer % 2]).load_table(name)
            for n in range(int(times)):
                table.append(events([writer * int(times) + n]))
        except BaseException:
            traceback.print_exc()
            raise

    processes = [multiprocessing.get_context("fork").Process(target=write, args=(writer,)) for writer in range(int(writers))]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert not any(process.exitcode for process in processes)


def polars_totals(url, name, column="id"):
    rows = pl.scan_iceberg(connect(url).load_table(name), storage_options=storage)
    return rows.select(pl.len(), pl.col(column).sum()).collect().row(0)


def polars_agrees(url, name):
    table = connect(url).load_table(name)
    wanted = pl.from_arrow(table.scan().to_arrow()).sort("id").to_dicts()
    assert pl.scan_iceberg(table, storage_options=storage).sort("id").collect().to_dicts() == wanted
    for task in table.scan().plan_files():
        fields = pq.read_schema(table.io.new_input(task.file.file_path).open())
        assert all(int(field.metadata[b"PARQUET:field_id"]) == table.schema().find_field(field.name).field_id for field in fields)


def write_nested(url, path):
    rows = {"tags": [["a"], None], "id": [1, 2], "at": [{"x": 1, "y": [2.5]}, None]}
    pq.write_table(pa.table(rows | {"counts": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int64()))}), path)


def within_three_tries(url, name, change):
    for tries in (1, 2, 3):
        try:
            change(connect(url).load_table(name))
            return
        except (CommitFailedException, ValidationException):
            if tries == 3:
                raise


def delete_and_overwrite(url, name):
    connect(url).load_table(name).append(events(range(-30, -20), day=2))
    within_three_tries(url, name, lambda table: table.delete("user = 77"))
    within_three_tries(url, name, lambda table: table.overwrite(events([-1], day=2), "day = '2026-01-02'"))


@contextmanager
def raises(kind, words):
    try:
        yield
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"nothing was refused with {words}")


def race_upserts(url, name):
    first, second = (connect(url).load_table(name) for _ in range(2))
    first.upsert(events([7]), ["id"])
    with raises(CommitFailedException, "weir.appends"):
        second.upsert(events([7]), ["id"])
    for n in range(3):
        first.append(events([n]))
    storage["stale"] = first


def append_on_the_stale_base(url):
    storage.pop("stale").append(events([8]))


def want_filters(url, name):
    """Each value of each column must be found. Returns how many files the bounds of one column leave to read."""
    table = connect(url).load_table(name)
    rows = sorted(table.scan().to_arrow().to_pylist(), key=lambda row: row["id"])
    assert [row["id"] for row in rows] == [1, 1, 2, 2, 3, 3]
    for column in table.schema().fields[1:]:
        low = rows[0][column.name]
        if not column.field_type.is_primitive:
            continue
        for condition, want in [(EqualTo(column.name, low), 1), (GreaterThan(column.name, low), 2), (IsNull(column.name), 3)]:
            found = table.scan(condition, ("id",)).to_arrow()["id"].to_pylist()
            assert found == [want, want], f"{condition} finds {found}"
    return len(table.scan("long < 0").plan_files())


def evolve_and_travel(url, name):
    catalog = connect(url)
    table = catalog.load_table(name)
    table.append(events([1]))
    before = table.current_snapshot().snapshot_id
    with table.update_schema() as schema:
        schema.add_column("note", StringType(), "free text")
    with table.update_schema() as schema:
        schema.add_column("counts", MapType(1, StringType(), 2, ListType(3, LongType(), False), False))
    with table.update_sort_order() as order:
        order.asc("id", IdentityTransform())
    table.transaction().set_properties(owner="team").commit_transaction()
    table.append(events([2]).append_column("note", [["a"]]))
    table.manage_snapshots().create_tag(before, "v1").commit()
    table = catalog.rename_table(name, "default.renamed")
    assert table.snapshot_by_name("v1").snapshot_id == before
    assert table.properties["owner"] == "team" and table.schema().find_field("note").doc == "free text"
    assert table.scan(snapshot_id=before).to_arrow()["id"].to_pylist() == [1]
    assert read_ids(url, "renamed", "note is null") == [1]


def refusals(url, name):
    catalog = connect(url)
    catalog.load_table(name).append(events([1]))

    def refused(words, change):
        with raises(BadRequestError, words):
            change(catalog.load_table(name))

    refused("branches", lambda t: t.manage_snapshots().create_branch(t.current_snapshot().snapshot_id, "audit").commit())
    refused("location", lambda t: t.transaction().set_properties({"write.data.path": t.location() + "-other"}).commit_transaction())
    refused("branches", lambda t: t.append(events([2]), branch="audit"))
    alias = {"schema.name-mapping.default": '[{"field-id": 1, "names": ["id", "key"]}]'}
    refused("names that it has had", lambda t: t.transaction().set_properties(alias).commit_transaction())
    refused("parquet", lambda t: t.transaction().set_properties({"write.format.default": "orc"}).commit_transaction())
    refused("version 2", lambda _: catalog.create_table("lake.v3", EVENT, properties={"format-version": "3"}))

    def write_elsewhere(_):
        # The keys that the catalog vends would not reach there.
        table = connect(url, **{"header.X-Iceberg-Access-Delegation": "none"}).load_table(name)
        table.metadata.properties["write.data.path"] = table.location() + "-other"
        table.append(events([3]))

    refused("outside", write_elsewhere)
    assert catalog.load_table(name).schema().find_type("user") == LongType()
    assert read_ids(url, name) == [1]


def read_static(url, metadata):
    return sorted(StaticTable.from_metadata(metadata, connect(url).properties).scan().to_arrow()["id"].to_pylist())


def append_mail(url, id, mail):
    table = connect(url).load_table("default.t")
    table.append(
        pa.Table.from_pylist([{"id": int(id), "mail": mail}], pa.schema([pa.field("id", pa.int64(), False), ("mail", pa.string())]))
    )


def tag(url, name):
    table = connect(url).load_table("default.t")
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, name).commit()


def last_operation(url):
    return connect(url).load_table("default.t").current_snapshot().summary.operation.value


def delta_ids(url, location):
    return pl.read_delta(location, storage_options=storage)["id"].sort().to_list()


@contextmanager
def unless_gone():
    """Passes over a folder, and an object that clean-up deletes while it is opened or read."""
    try:
        yield
    except OSError as error:
        if not isinstance(error, FileNotFoundError) and not any(words in str(error) for words in ("NOT_FOUND", "NO_SUCH_KEY")):
            raise


def objects_with(url, bucket, text):
    """Looks inside Parquet and Avro too."""
    store = pyarrow.fs.S3FileSystem(
        endpoint_override=storage["aws_endpoint_url"],
        region=storage["aws_region"],
        access_key=storage["aws_access_key_id"],
        secret_key=storage["aws_secret_access_key"],
    )
    found = []
    for info in store.get_file_info(pyarrow.fs.FileSelector(bucket, recursive=True)):
        with unless_gone():
            data = store.open_input_stream(info.path).read()
            if info.path.endswith(".parquet"):
                data += str(pq.read_table(pa.BufferReader(data)).to_pylist()).encode()
            if info.path.endswith(".avro"):
                data += b"".join(inflate(block) for block in data.split(data[-16:])[1:-1])
            if text.encode() in data:
                found.append(info.path)
    return found


def inflate(block):
    for _ in ("count", "size"):
        block = block[next(i for i, byte in enumerate(block) if byte < 0x80) + 1 :]
    return zlib.decompress(block, -15)
