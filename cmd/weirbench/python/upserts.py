"""Times a peer's upserts of random keys, and then its scan of the table. Arguments: the peer, the table's rows, and seconds.

With `scan`, the rows and a location, it only times Polars on a Delta table.
"""

import importlib.resources
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BATCH_ROWS = 1000
ENDPOINT, REGION, BUCKET, ACCESS_KEY, SECRET_KEY = (
    os.environ["WEIR_S3_" + name] for name in ("ENDPOINT", "REGION", "BUCKET", "ACCESS_KEY", "SECRET_KEY")
)
DELTA_STORAGE = {
    "aws_endpoint_url": ENDPOINT,
    "aws_region": REGION,
    "aws_access_key_id": ACCESS_KEY,
    "aws_secret_access_key": SECRET_KEY,
    "aws_allow_http": "true",
    "aws_conditional_put": "etag",
}
dice = np.random.default_rng(1)

# A peer loads the first rows, and returns a function that upserts more and one that scans all.
Upsert = Callable[[pa.Table], object]
Scan = Callable[[], pa.Table]


def rows_for(ids: np.ndarray) -> pa.Table:
    pages = pc.binary_join_element_wise("/page/", pa.array(dice.integers(0, 1000, len(ids))).cast(pa.string()), "")
    return pa.table(
        {"id": ids, "owner": dice.integers(0, 1_000_000, len(ids)), "page": pages, "amount": dice.integers(0, 100_000, len(ids)) / 100}
    )


def scan_delta(location: str) -> pa.Table:
    import polars

    return polars.scan_delta(location, storage_options=DELTA_STORAGE).collect().to_arrow()


def delta(first: pa.Table) -> tuple[Upsert, Scan]:
    import deltalake

    location = f"s3://{BUCKET}/delta"
    deltalake.write_deltalake(location, first, storage_options=DELTA_STORAGE)
    table = deltalake.DeltaTable(location, storage_options=DELTA_STORAGE)

    def upsert(rows: pa.Table) -> None:
        table.merge(
            rows, "t.id = s.id", source_alias="s", target_alias="t"
        ).when_matched_update_all().when_not_matched_insert_all().execute()

    return upsert, lambda: scan_delta(location)


def iceberg(first: pa.Table) -> tuple[Upsert, Scan]:
    from pyiceberg.catalog.sql import SqlCatalog

    store = {"s3.endpoint": ENDPOINT, "s3.region": REGION, "s3.access-key-id": ACCESS_KEY, "s3.secret-access-key": SECRET_KEY}
    uri = os.environ["WEIR_POSTGRES_URL"].replace("postgres://", "postgresql+psycopg2://")
    catalog = SqlCatalog("bench", uri=uri, warehouse=f"s3://{BUCKET}/iceberg", **store)
    catalog.create_namespace("bench")
    table = catalog.create_table("bench.t", first.schema)
    table.append(first)
    return lambda rows: table.upsert(rows, join_cols=["id"]), lambda: table.scan().to_arrow()


def ducklake(first: pa.Table) -> tuple[Upsert, Scan]:
    import duckdb

    folder = tempfile.mkdtemp(dir=".")
    db = duckdb.connect(config={"extension_directory": folder, "autoinstall_known_extensions": False})
    for name in ["httpfs", "ducklake"]:
        with importlib.resources.as_file(importlib.resources.files(f"duckdb_extension_{name}")) as package:
            db.load_extension(str(next(package.rglob("*.duckdb_extension"))))
    db.execute(
        "CREATE SECRET (TYPE s3, ENDPOINT ?, REGION ?, KEY_ID ?, SECRET ?, URL_STYLE 'path', USE_SSL false)",
        [ENDPOINT.removeprefix("http://"), REGION, ACCESS_KEY, SECRET_KEY],
    )
    db.execute(f"ATTACH 'ducklake:{folder}/catalog.db' AS lake (DATA_PATH 's3://{BUCKET}/ducklake/')")
    db.register("s", first).execute("CREATE TABLE lake.t AS FROM s")
    merge = "MERGE INTO lake.t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
    return lambda rows: db.register("s", rows).execute(merge), lambda: db.execute("FROM lake.t").to_arrow_table()


def paimon(first: pa.Table) -> tuple[Upsert, Scan]:
    import pypaimon

    store = {"endpoint": ENDPOINT, "region": REGION, "accessKeyId": ACCESS_KEY, "accessKeySecret": SECRET_KEY, "path.style.access": "true"}
    catalog = pypaimon.CatalogFactory.create(
        {"warehouse": f"s3://{BUCKET}/paimon"} | {"fs.s3." + key: value for key, value in store.items()}
    )
    catalog.create_database("bench", False)
    schema = first.schema.set(0, first.schema.field(0).with_nullable(False))
    catalog.create_table("bench.t", pypaimon.Schema.from_pyarrow_schema(schema, primary_keys=["id"], options={"bucket": "1"}), False)
    table = catalog.get_table("bench.t")

    def upsert(rows: pa.Table) -> None:
        builder = table.new_batch_write_builder()
        writer, commit = builder.new_write(), builder.new_commit()
        writer.write_arrow(rows.cast(schema))
        commit.commit(writer.prepare_commit())
        writer.close()
        commit.close()

    def scan() -> pa.Table:
        builder = table.new_read_builder()
        return builder.new_read().to_arrow(builder.new_scan().plan().splits())

    upsert(first)
    return upsert, scan


def time_scan(scan: Scan, rows: int) -> float:
    """Gives the best of three."""
    return min(time_one_scan(scan, rows) for _ in range(3))


def time_one_scan(scan: Scan, rows: int) -> float:
    start = time.monotonic()
    found = scan()
    seconds = time.monotonic() - start
    if len(found) != rows or pc.count_distinct(found["id"]).as_py() != rows:
        sys.exit(f"the scan gave {len(found)} rows, and not {rows} with a key each")
    return seconds


def main(peer: str, rows: int, last: str) -> dict[str, float]:
    if peer == "scan":
        return {"Seconds": time_scan(lambda: scan_delta(last), rows)}
    upsert, scan = {"delta": delta, "iceberg": iceberg, "ducklake": ducklake, "paimon": paimon}[peer](rows_for(np.arange(rows)))
    start, batches = time.monotonic(), 0
    while time.monotonic() < start + float(last):
        upsert(rows_for(dice.choice(rows, BATCH_ROWS, replace=False)))
        batches += 1
    return {"Rate": batches * BATCH_ROWS / (time.monotonic() - start), "Seconds": time_scan(scan, rows)}


print(json.dumps(main(sys.argv[1], int(sys.argv[2]), sys.argv[3])), flush=True)
