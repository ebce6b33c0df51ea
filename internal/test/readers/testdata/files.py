"""Writes files as other programs do, and compares tables with rows. It runs within deltatest's readers.py."""

# ruff: noqa: F821 (open_table and scan come from readers.py)

import base64
import csv
import datetime as dt
import json
import struct
import uuid
import zlib
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from pyroaring import BitMap64

NOON = dt.datetime(2024, 2, 29, 12, 0, 1)
EARLY = dt.datetime(1969, 12, 31, 23, 59, 59, 999001)
NOON_UTC = NOON.replace(tzinfo=dt.UTC)


def want_rows(url, expression):
    """Compares the columns that the expected rows have. Each value must also be found through a filter."""
    want = eval(expression)
    names = sorted({name for row in want for name in row})
    table = open_table(url)
    dataset, frame = table.to_pyarrow_dataset(), pl.scan_delta(table, storage_options=storage)
    for engine, rows in [("delta-rs", dataset.to_table().to_pylist()), ("polars", frame.collect().to_dicts())]:
        missing = [[row.get(name) for name in names] for row in want]
        for row in rows:
            found = [row[name] for name in names]
            assert found in missing, f"{engine} has the extra row {dict(zip(names, found, strict=True))}"
            missing.pop(missing.index(found) if names else -1)
        assert not missing, f"{engine} lacks {missing[:3]}"
    for name in names:
        kind, values = dataset.schema.field(name).type, [row.get(name) for row in want]
        for value in set() if pa.types.is_nested(kind) else set(values):
            arrow = pc.field(name).is_null() if value is None else pc.field(name) == pa.scalar(value, kind)
            polars = pl.col(name).is_null() if value is None else pl.col(name) == pl.lit(value, frame.collect_schema()[name])
            assert len(dataset.to_table(filter=arrow)) == values.count(value), f"delta-rs filters {name} = {value}"
            assert len(frame.filter(polars).collect()) == values.count(value), f"Polars filters {name} = {value}"


def want_nulls(url, column, count):
    """A filter for nulls in an appended column must find the files from before it."""
    table = open_table(url)
    assert len(pl.scan_delta(table, storage_options=storage).filter(pl.col(column).is_null()).collect()) == int(count)
    assert len(table.to_pyarrow_dataset().to_table(filter=pc.field(column).is_null())) == int(count)


def want_not_nullable(url, column):
    assert not open_table(url).to_pyarrow_dataset().schema.field(column).nullable


def write(folder, name, columns, **options):
    path = Path(folder) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def write_rows(folder, name, expression):
    pq.write_table(pa.Table.from_pylist(eval(expression)), Path(folder) / name)


def write_old_lz4(folder, name):
    """No writer at hand makes the old codec. One of its forms is a bare block, so only the footer's number differs."""
    path = write(folder, name, {"id": list(range(100)) * 500}, compression="lz4", store_schema=False)
    data, raw, old = path.read_bytes(), b"\x02id\x15\x0e", b"\x02id\x15\x0a"
    assert data.count(raw) == 1
    path.write_bytes(data.replace(raw, old))


def write_empty_v2_page(folder):
    """pyarrow marks a page without values as not compressed, where other writers leave the flag set."""
    path = write(folder, "a.parquet", {"v": pa.array([None], pa.float32())}, data_page_version="2.0", use_dictionary=False)
    data, plain, compressed = path.read_bytes(), b"\x15\x00\x12", b"\x15\x00\x11"
    assert plain in data[:40]
    path.write_bytes(data.replace(plain, compressed, 1))


def write_case(folder, case):
    if case == "null-column":
        write(folder, "a.parquet", {"v": [2.5]})
        write(folder, "b.parquet", {"v": [None]})
    elif case == "partition-differs":
        write(folder, "y=1/a.parquet", {"id": [1], "y": [7]})
    elif case == "delta-folder":
        for n in (1, 2, 3):
            write_deltalake(folder, pa.table({"id": [n]}), mode="append")
        DeltaTable(folder).optimize.compact()
        DeltaTable(folder).create_checkpoint()
        DeltaTable(folder).delete("id = 2")
    elif case == "leading-zeros":
        for name in ("first/zip=90210", "second/zip=01234", "second/zip=1234"):
            write(folder, name + "/a.parquet", {"id": [1]})
    elif case == "polars-enum":
        pl.DataFrame({"c": pl.Series(["red"], dtype=pl.Enum(["red", "blue"]))}).write_parquet(Path(folder) / "a.parquet")
    elif case == "narrower":
        write(folder, "narrow.parquet", {"id": pa.array([1], pa.int32()), "f": pa.array([1.5], pa.float32())})
        write(folder, "wide.parquet", {"id": [2], "f": [1.5]})
    elif case == "footer-metadata":
        for n in (0, 1):
            write(folder, f"{n}.parquet", pa.table({"id": [n]}, metadata={"geo": '{"primary_column": "geometry"}'}))
    elif case == "old-lz4":
        write_old_lz4(folder, "0.parquet")
        write_old_lz4(folder, "1.parquet")
    else:
        write_empty_v2_page(folder)


def quirks():
    """Gives for each column its value, the type that it is written with, and the writer's options."""
    wkb = pa.field("extension", pa.binary(), metadata={"ARROW:extension:name": "geoarrow.wkb"})
    return {
        "view": ("a", pa.string_view(), {}),
        "offset": (NOON_UTC, pa.timestamp("us", "+05:30"), {}),
        "coerced": (NOON, pa.timestamp("ms"), {"coerce_timestamps": "us"}),
        "extension": (b"a", wkb, {}),
        "split": (1.5, pa.float64(), {"use_dictionary": False, "use_byte_stream_split": True}),
        "brotli": (1, pa.int64(), {"compression": "brotli"}),
        "lz4": (1, pa.int64(), {"compression": "lz4"}),
        "narrow": (1.5, pa.float32(), {}),
        "price": (Decimal("-1.5"), pa.decimal128(3, 1), {}),
        "untyped": (None, pa.null(), {}),
    }


WIDE = {"narrow": 2.5, "price": Decimal("12345678901234567890.25"), "untyped": [1]}
ENCODED = {"series": (1, "DELTA_BINARY_PACKED"), "prefixed": ("a", "DELTA_BYTE_ARRAY"), "lengths": ("a", "DELTA_LENGTH_BYTE_ARRAY")}


def write_quirks(folder):
    """Writes a file of one row for each quirk, and four that have none."""
    for name, (value, kind, options) in quirks().items():
        field = kind if isinstance(kind, pa.Field) else pa.field(name, kind)
        write(folder, f"quirk-{name}.parquet", pa.table([[value]], pa.schema([field])), **options)
    pl.DataFrame({"enum": pl.Series(["a"], dtype=pl.Enum(["a"]))}).write_parquet(Path(folder) / "quirk-enum.parquet")
    write(folder, "wide.parquet", {name: [value] for name, value in WIDE.items()})
    encodings = {name: encoding for name, (_, encoding) in ENCODED.items()}
    columns = {name: [value] for name, (value, _) in ENCODED.items()}
    write(folder, "encoded.parquet", columns, use_dictionary=False, column_encoding=encodings, data_page_version="2.0")
    write(folder, "int96.parquet", {"instant": [NOON_UTC]}, use_deprecated_int96_timestamps=True, store_schema=False)
    write(folder, "v2.parquet", {"flag": [True]}, data_page_version="2.0", compression="gzip")


def expected_quirks():
    rows = [{name: value} for name, (value, _, _) in quirks().items()]
    encoded = {name: value for name, (value, _) in ENCODED.items()}
    return [*rows, {"enum": "a"}, WIDE, encoded, {"instant": NOON_UTC}, {"flag": True}]


def as_float(value):
    return struct.unpack("f", struct.pack("f", value))[0]


TYPES = {
    "boolean": (pa.bool_(), False, True),
    "byte": (pa.int8(), -128, 127),
    "short": (pa.int16(), -300, 300),
    "integer": (pa.int32(), -70000, 70000),
    "long": (pa.int64(), -(2**53 + 1), 2**53 + 1),
    "float": (pa.float32(), as_float(-0.1), as_float(1.1)),
    "double": (pa.float64(), -0.1, 1e300),
    "decimal": (pa.decimal128(5, 2), Decimal("1.05"), Decimal("999.99")),
    "wide_decimal": (pa.decimal128(38, 9), Decimal("0.000000001"), Decimal("12345678901234567890.123456789")),
    "string": (pa.string(), "a b", "é/%"),
    "date": (pa.date32(), EARLY.date(), NOON.date()),
    "timestamp": (pa.timestamp("us", "UTC"), EARLY.replace(microsecond=999000, tzinfo=dt.UTC), NOON_UTC),
    "timestamp_ntz": (pa.timestamp("us"), EARLY, NOON),
}


NESTED = {
    "binary": (pa.binary(), b"\x00", b"\xff"),
    "s": (pa.struct([("x", pa.int64())]), {"x": 1}, {"x": 2}),
    "l": (pa.list_(pa.string()), [], ["b"]),
    "m": (pa.map_(pa.string(), pa.int64()), [("k", 1)], [("k", 2)]),
}


def expected_types():
    return [{"id": n + 1} | {name: (*values, None)[n] for name, (_, *values) in TYPES.items()} for n in range(3)]


def folder_of(name, value):
    text = format(value, "f") if isinstance(value, Decimal) else str(value)
    return f"{name}={'__HIVE_DEFAULT_PARTITION__' if value is None else quote(text, safe='')}/"


def write_types(folder, partitioned=""):
    """Writes each of three rows twice, in files of their own. If partitioned, the second copy has only the folders."""
    for n, row in enumerate(expected_types()):
        columns = {name: pa.array([(*values, None)[n]], kind) for name, (kind, *values) in (TYPES | NESTED).items()}
        path = "".join(folder_of(name, row[name]) for name in TYPES) if partitioned else ""
        write(folder, f"{path}{n}-a.parquet", {"id": [row["id"]]} | columns)
        write(folder, f"{path}{n}-b.parquet", {"id": [row["id"]]} | ({} if partitioned else columns))


def write_formats(folder):
    """Writes the three rows of write_types as a request of each format has them."""
    table = pa.table({"id": [1, 2, 3]} | {name: pa.array([*values, None], kind) for name, (kind, *values) in (TYPES | NESTED).items()})
    with pa.ipc.new_stream(f"{folder}/arrow", table.schema) as writer:
        writer.write_table(table)

    def text(value):
        if isinstance(value, bytes):
            return base64.b64encode(value).decode()
        return json.dumps(value) if isinstance(value, list | dict) else None if value is None else str(value)

    Path(folder, "json").write_text("\n".join(json.dumps(row, default=text) for row in table.to_pylist()))
    with open(f"{folder}/csv", "w", newline="") as out:
        csv.writer(out).writerows([table.column_names, *(map(text, row.values()) for row in table.to_pylist())])


def want_same(url, model):
    for engine in ("delta-rs", "polars"):
        got, want = (sorted(scan(open_table(at), engine).to_pylist(), key=lambda row: row["id"]) for at in (url, model))
        assert got == want, f"{engine} has {got}, not {want}"


def write_numbered(folder):
    fields = [pa.field(name, pa.int64(), metadata={"PARQUET:field_id": number}) for name, number in [("a", "2"), ("b", "1")]]
    write(folder, "a.parquet", pa.table([[1], [2]], pa.schema(fields)))


def write_hive(folder):
    for n in range(12):
        write(folder, f"k=1/{n}.parquet", {"id": [n]})


def write_delta(folder):
    schema = pa.schema([pa.field("id", pa.int64(), False), ("zip", pa.string()), ("n", pa.int32())])
    rows = pa.table([[1, 2, 3, 4], ["007", "007", "a b/c", None], [1, 1, 2, 2]], schema)
    write_deltalake(folder, rows, partition_by=["zip", "n"])
    DeltaTable(folder).delete("id = 2")
    DeltaTable(folder).create_checkpoint()
    write_deltalake(folder, pa.table([[5], ["12"], [1]], schema), mode="append")
    (Path(folder) / "_delta_log" / f"{0:020}.json").unlink()


def write_prefixed_delta(folder):
    """Lays the file out as Spark does with delta.randomizeFilePrefixes."""
    write_deltalake(folder, pa.table({"id": [1, 5], "k": ["a", "a"]}), partition_by=["k"])
    (Path(folder) / "k=a").rename(Path(folder) / "xy")
    log = Path(folder) / "_delta_log" / f"{0:020}.json"
    log.write_text(log.read_text().replace("k=a/", "xy/"))


def delete_from_delta(folder):
    DeltaTable(folder).delete("id = 5")


def first_actions(folder):
    first = (Path(folder) / "_delta_log" / f"{0:020}.json").read_text()
    return {name: action for line in first.splitlines() for name, action in json.loads(line).items()}


def z85(data):
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    groups = struct.iter_unpack(">I", data + bytes(-len(data) % 4))
    return "".join(digits[n // 85**place % 85] for (n,) in groups for place in range(4, -1, -1))


def write_six_rows(folder):
    write_deltalake(folder, pa.table({"id": range(6), "k": ["a"] * 6}), partition_by=["k"])


def delete_by_vector(folder, storage_type, positions, url):
    """Gives the table's file its next vector, which delta-rs cannot write. The table will be read at url."""
    deleted, log = BitMap64(json.loads(positions)), sorted((Path(folder) / "_delta_log").glob("*.json"))
    data, name = struct.pack("<I", 1681511377) + deleted.serialize(), uuid.uuid4()
    path = Path("ab") / f"deletion_vector_{name}.bin"
    (folder / path).parent.mkdir(exist_ok=True)
    (folder / path).write_bytes(b"\1other" + struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data)))
    place = {"i": z85(data), "u": "ab" + z85(name.bytes), "p": f"{url}{path}"}[storage_type]
    vector = {"storageType": storage_type, "pathOrInlineDv": place, "sizeInBytes": len(data), "cardinality": len(deleted)}
    vector |= {} if storage_type == "i" else {"offset": 6}
    before = next(action["add"] for action in map(json.loads, log[-1].read_text().splitlines()) if "add" in action)
    change = [{"add": before | {"deletionVector": vector}}, {"remove": before}]
    (log[0].parent / f"{len(log):020}.json").write_text("\n".join(map(json.dumps, change)))


def write_logged(folder, kind):
    folder = Path(folder)
    markers = {
        "iceberg": ("data/a.parquet", "metadata/00001-a.metadata.json"),
        "hudi": ("a.parquet", ".hoodie/hoodie.properties"),
        "spark-stream": ("a.parquet", "_spark_metadata/0"),
    }
    if kind in markers:
        for name in markers[kind]:
            write(folder, name, {"id": [1]})
        return
    if kind == "nested-delta":
        write_deltalake(folder / "inner", pa.table({"id": [1], "k": [1]}), partition_by=["k"])
        return
    write_deltalake(folder, pa.table({"id": [1]}))
    actions = first_actions(folder)
    vector = {"storageType": "i", "pathOrInlineDv": "0", "sizeInBytes": 1, "cardinality": 1}
    far = vector | {"storageType": "p", "pathOrInlineDv": f"file://{folder}/../a.bin"}
    change = {
        "damaged-vector": [{"add": actions["add"] | {"deletionVector": vector}}, {"remove": actions["add"]}],
        "far-vector": [{"add": actions["add"] | {"deletionVector": far}}, {"remove": actions["add"]}],
        "half-mapping": [{"metaData": actions["metaData"] | {"configuration": {"delta.columnMapping.mode": "name"}}}],
        "unknown-feature": [{"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["catalogManaged"]}}],
        "gap": [],
    }[kind]
    (folder / "_delta_log" / f"{2 if kind == 'gap' else 1:020}.json").write_text("\n".join(map(json.dumps, change)))


def append_and_delete(url):
    write_deltalake(url, pa.table({"id": [3], "mail": ["a"]}), mode="append", storage_options=storage)
    open_table(url).delete("id = 1")
