"""A whole compactor, for jobs that fit in memory.

    . .weir/env && python compactor.py GROUP
"""

import os
import socket
import sys
import threading

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import S3FileSystem
from weir import Client, Json, WeirError

client = Client(patience=None)


class BadInput(Exception):
    """Holds the path of an input that no attempt could read."""


def key(job: Json, path: str) -> str:
    return job["location"].removeprefix("s3://") + path


def read(store: S3FileSystem, job: Json, file: Json) -> pa.Table:
    with store.open_input_file(key(job, file["path"])) as source:
        try:
            rows = pq.ParquetFile(source).read()
        except pa.ArrowInvalid as error:
            raise BadInput(file["path"]) from error
    if len(rows) != file["rows"]:
        raise BadInput(file["path"])
    return rows


def merge(store: S3FileSystem, job: Json) -> Json:
    # Older files lack the columns that were appended since.
    rows = pa.concat_tables([read(store, job, file) for file in job["inputs"]], promote_options="permissive")
    if order := [(column, "ascending") for column in job.get("sortBy", []) if column in rows.column_names]:
        rows = rows.sort_by(order)
    path = job["outputPrefix"] + "0.parquet"
    with store.open_output_stream(key(job, path)) as sink:
        pq.write_table(rows, sink)
        return {"path": path, "size": sink.tell(), "rows": len(rows)}


def keep_lease(job: Json, done: threading.Event) -> None:
    try:
        while not done.wait(job["leaseSeconds"] / 3):
            client.call("POST", f"/jobs/{job['id']}/heartbeat", {"token": job["token"]})
    except WeirError:
        pass  # the lease is lost, so the result will be rejected too


def work(store: S3FileSystem, job: Json) -> None:
    route, token = f"/jobs/{job['id']}", {"token": job["token"]}
    try:
        client.settle(f"{route}/complete", token | {"outputs": [merge(store, job)]})
    except BadInput as bad:
        client.call("POST", f"{route}/fail", token | {"reason": "not the Parquet file that was committed", "badInputs": [str(bad)]})
    except (OSError, pa.ArrowException) as error:
        client.call("POST", f"{route}/fail", token | {"reason": str(error)[:1000]})


def main(group: str) -> None:
    store = S3FileSystem(
        endpoint_override=os.environ["WEIR_S3_ENDPOINT"],
        region=os.environ["WEIR_S3_REGION"],
        access_key=os.environ["WEIR_S3_ACCESS_KEY"],
        secret_key=os.environ["WEIR_S3_SECRET_KEY"],
    )
    while True:
        for job in client.call("GET", f"/jobs?group={group}&worker=python-{socket.gethostname()}")["jobs"]:
            done = threading.Event()
            threading.Thread(target=keep_lease, args=(job, done), daemon=True).start()
            try:
                work(store, job)
            except WeirError as problem:  # the attempt is over, and Weir cleans up after it
                print(f"job {job['id']}: {problem}", file=sys.stderr)
            finally:
                done.set()


if __name__ == "__main__":
    main(*sys.argv[1:])
