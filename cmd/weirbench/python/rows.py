"""Makes the rows of the benchmark, or times pyarrow or delta-rs on them."""

import io
import json
import os
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq
from pyarrow.fs import S3FileSystem

SCHEMA = pa.schema(
    [
        ("id", pa.int64()),
        ("at", pa.timestamp("us", "UTC")),
        ("user", pa.int64()),
        ("page", pa.string()),
        ("country", pa.string()),
        ("amount", pa.float64()),
        ("mobile", pa.bool_()),
    ]
)
ROWS_PER_REQUEST = 1000
ENDPOINT, REGION, BUCKET, ACCESS_KEY, SECRET_KEY = (
    os.environ["WEIR_S3_" + name] for name in ("ENDPOINT", "REGION", "BUCKET", "ACCESS_KEY", "SECRET_KEY")
)


def parse(lines: bytes) -> pa.Table:
    return pyarrow.json.read_json(io.BytesIO(lines), parse_options=pyarrow.json.ParseOptions(explicit_schema=SCHEMA))


def make(folder: Path, requests: int) -> None:
    """Writes each request's rows as JSON lines and as Arrow."""
    dice = random.Random(1)
    for request in range(requests):
        events = (
            {
                "id": n,
                "at": f"2026-01-01T{n // 3_600_000 % 24:02}:{n // 60_000 % 60:02}:{n // 1000 % 60:02}.{n % 1000:03}Z",
                "user": dice.randrange(1_000_000),
                "page": f"/products/{int(dice.paretovariate(0.5)) % 5000}/reviews?sort=newest",
                "country": dice.choice(["DE", "US", "BR", "IN", "JP"]),
                "amount": dice.randrange(100_000) / 100,
                "mobile": dice.random() < 0.6,
            }
            for n in range(request * ROWS_PER_REQUEST, (request + 1) * ROWS_PER_REQUEST)
        )
        lines = "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events).encode()
        (folder / f"{request}.json").write_bytes(lines)
        with pa.ipc.new_stream(str(folder / f"{request}.arrow"), SCHEMA) as writer:
            writer.write_table(parse(lines))


def rate(work: Callable[[], int], span: float) -> float:
    """Repeats work, which returns its rows, for a span after one run that is not timed."""
    work()
    start, rows = time.perf_counter(), 0
    while time.perf_counter() - start < span:
        rows += work()
    return rows / (time.perf_counter() - start)


def with_pyarrow(folder: Path) -> Callable[[], int]:
    lines = b"".join(path.read_bytes() for path in sorted(folder.glob("*.json")))
    store = S3FileSystem(endpoint_override=ENDPOINT, region=REGION, access_key=ACCESS_KEY, secret_key=SECRET_KEY)

    def work() -> int:
        rows = parse(lines)
        pq.write_table(rows, f"{BUCKET}/pyarrow.parquet", filesystem=store, compression="zstd")
        return len(rows)

    return work


def with_delta(folder: Path) -> Callable[[], int]:
    from deltalake import write_deltalake

    rows = parse((folder / "0.json").read_bytes())
    keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    storage = {"aws_endpoint_url": ENDPOINT, "aws_region": REGION, "aws_allow_http": "true", "aws_conditional_put": "etag", **keys}

    def work() -> int:
        write_deltalake(f"s3://{BUCKET}/delta", rows, mode="append", storage_options=storage)
        return len(rows)

    return work


task, folder, amount = sys.argv[1], Path(sys.argv[2]), float(sys.argv[3])
if task == "make":
    make(folder, int(amount))
    print(0)
else:
    print(rate({"pyarrow": with_pyarrow, "delta-rs": with_delta}[task](folder), amount))
