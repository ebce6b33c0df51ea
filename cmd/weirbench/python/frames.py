"""Times a frame's append, the erasure of one of its rows, and a restore: through Weir's Python client, or with delta-rs.

Arguments: the shape of the rows, their number, and for Weir its URL and the client's folder.
"""

import json
import os
import sys
import time
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

dice = np.random.default_rng(1)


def numbers(rows: int, below: int) -> pa.Array:
    return pa.array(dice.integers(0, below, rows))


def plain(rows: int) -> dict[str, pa.Array]:
    pages = pc.binary_join_element_wise("/products/", numbers(rows, 50_000).cast(pa.string()), "")
    return {"customer": numbers(rows, 1_000_000), "page": pages, "amount": pc.divide(numbers(rows, 100_000), 100.0)}


def wide(rows: int) -> dict[str, pa.Array]:
    return {f"c{n}": numbers(rows, 10 << n % 16) for n in range(200)}


def nested(rows: int) -> dict[str, pa.Array]:
    items = pa.StructArray.from_arrays([numbers(3 * rows, 9999), numbers(3 * rows, 5)], ["sku", "count"])
    return {"items": pa.ListArray.from_arrays(np.arange(0, 3 * rows + 1, 3), items)}


def long(rows: int) -> dict[str, pa.Array]:
    return {"body": pa.array(dice.bytes(5000).hex() for _ in range(rows))}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def with_weir(frame: pa.Table, url: str, folder: str) -> dict[str, float]:
    sys.path.insert(0, folder)
    import weir

    table = weir.Client(url).create_table("events", frame)

    def erase() -> None:
        erasure = table.erase({"id": [7]})
        while erasure["state"] == "running":
            time.sleep(0.01)
            erasure = table.erasure(erasure["id"])

    times = {"append": seconds(lambda: table.append(frame)), "erase": seconds(erase)}
    version = table.describe()["version"]
    table.wait_published(table.append(frame))
    times["restore"] = seconds(lambda: table.restore(version))
    return times | {"rows": table.describe()["rows"]}


def with_delta(frame: pa.Table) -> dict[str, float]:
    from deltalake import DeltaTable, write_deltalake

    names = {"endpoint_url": "ENDPOINT", "region": "REGION", "access_key_id": "ACCESS_KEY", "secret_access_key": "SECRET_KEY"}
    storage = {f"aws_{ours}": os.environ[f"WEIR_S3_{theirs}"] for ours, theirs in names.items()}
    storage |= {"aws_allow_http": "true", "aws_conditional_put": "etag"}
    location = f"s3://{os.environ['WEIR_S3_BUCKET']}/delta"

    def append() -> None:
        write_deltalake(location, frame, mode="append", storage_options=storage)

    def table() -> DeltaTable:
        return DeltaTable(location, storage_options=storage)

    times = {"append": seconds(append), "erase": seconds(lambda: table().delete("id = 7"))}
    version = table().version()
    append()
    times["restore"] = seconds(lambda: table().restore(version))
    return times | {"rows": table().count()}


shape, rows, *server = sys.argv[1:]
columns = {"plain": plain, "wide": wide, "nested": nested, "long": long}[shape](int(rows))
frame = pa.table({"id": np.arange(int(rows)), **columns})
print(json.dumps(with_weir(frame, *server) if server else with_delta(frame)))
