"""What every script starts with. weirbench joins this to the script, and reads one JSON value from its output."""

import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from threading import Barrier

ENDPOINT = os.environ["WEIR_S3_ENDPOINT"]
REGION = os.environ["WEIR_S3_REGION"]
BUCKET = os.environ["WEIR_S3_BUCKET"]
ACCESS_KEY = os.environ["WEIR_S3_ACCESS_KEY"]
SECRET_KEY = os.environ["WEIR_S3_SECRET_KEY"]

DELTA_STORAGE = {
    "aws_endpoint_url": ENDPOINT,
    "aws_region": REGION,
    "aws_access_key_id": ACCESS_KEY,
    "aws_secret_access_key": SECRET_KEY,
    "aws_allow_http": "true",
    "aws_conditional_put": "etag",
}

# Commits one file by its name, and returns False if it lost to another writer.
Append = Callable[[str], bool]


def write(connect: Callable[[], Append], ready: Barrier, writer: int, warm: float, span: float) -> tuple[int, int, int]:
    """Appends until the span ends. Returns all commits, and the commits and failures within the span."""
    append = connect()
    ready.wait(timeout=120)  # no writer's start-up is timed
    start = time.monotonic() + warm
    total = committed = failed = 0
    while time.monotonic() < start + span:
        won = append(f"writer{writer}-{total}.parquet")
        total += won
        if start <= time.monotonic() < start + span:
            committed += won
            failed += not won
    return total, committed, failed


def race(create: Callable[[], None], connect: Callable[[], Append], count_files: Callable[[], int]) -> None:
    """Runs writers in processes of their own, and prints their rates. Arguments: writers, warm-up and span."""
    writers, warm, span = int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3])
    # Forking saves each writer the imports. It is safe because this process never opens a store.
    fork = multiprocessing.get_context("fork")
    with fork.Manager() as manager, ProcessPoolExecutor(writers, fork) as pool:
        pool.submit(create).result()
        ready = manager.Barrier(writers)
        running = [pool.submit(write, connect, ready, writer, warm, span) for writer in range(writers)]
        total, committed, failed = map(sum, zip(*(writer.result() for writer in running)))
        files = pool.submit(count_files).result()
    if files != total:
        sys.exit(f"the table has {files} files after {total} commits")
    print(json.dumps({"rate": committed / span, "failures": failed / span}))
