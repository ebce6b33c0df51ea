"""Writes a stream of JSON lines to a table exactly once, however often it is killed and started again.

    python stream_writer.py TABLE SOURCE < clicks.jsonl

The table has the columns id (long) and page (string).
The input must replay from its start. A line's number is its offset, as a Kafka partition's would be. Each commit adds
a file and moves the offset in one step, so the table itself knows where to resume.
"""

import io
import itertools
import json
import sys
import urllib.parse
import urllib.request
import uuid

import pyarrow as pa
import pyarrow.parquet as pq

from weir_http import Json, Problem, call, settle

BATCH_ROWS = 100
SCHEMA = pa.schema([("id", pa.int64()), ("page", pa.string())])


def stored_offset(table: str, source: str) -> int:
    query = ""
    while True:
        page = call("GET", f"/tables/{table}/offsets{query}")
        for entry in page["offsets"]:
            if entry["source"] == source:
                return entry["offset"]
        if "nextCursor" not in page:
            return 0
        query = "?" + urllib.parse.urlencode({"cursor": page["nextCursor"]})


def upload(table: str, rows: list[Json]) -> Json:
    """Stores rows under a fresh name. If the commit never follows, Weir deletes the object."""
    parquet = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows, SCHEMA), parquet)
    data, path = parquet.getvalue(), f"{uuid.uuid4()}.parquet"
    [target] = call("POST", f"/tables/{table}/uploads", {"paths": [path]})["uploads"]
    headers = {"Content-Type": "application/octet-stream", **target["headers"]}
    urllib.request.urlopen(urllib.request.Request(target["url"], data, headers, method="PUT"), timeout=60).close()
    return {"path": path, "size": len(data), "rows": len(rows)}


def main(table: str, source: str) -> None:
    offset = stored_offset(table, source)
    lines = itertools.islice(sys.stdin, offset, None)
    while rows := [json.loads(line) for line in itertools.islice(lines, BATCH_ROWS)]:
        move = {"source": source, "from": offset, "to": offset + len(rows)}
        commit = {"id": str(uuid.uuid4()), "add": [upload(table, rows)], "offsets": [move]}
        try:
            settle(f"/tables/{table}/commits", commit)
        except Problem as problem:
            if problem.code != "offset_conflict":
                raise
            sys.exit(f"another run has moved {source} past {offset}: start again to resume from there")
        offset += len(rows)
        print(f"{source} is at {offset}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
