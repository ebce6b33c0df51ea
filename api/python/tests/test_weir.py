"""Needs a server in WEIR_URL, and its store's keys in the environment, as .weir/env has them."""

import datetime as dt
import http.server
import io
import os
import subprocess
import sys
import threading
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import urllib3
import weir
from deltalake import DeltaTable

AT = dt.datetime(2026, 1, 2, 3, 4, 5, 6, dt.timezone.utc)
ROWS = [
    {"id": 2**53 + 1, "at": AT, "price": Decimal("1.10"), "raw": b"\x00\xff", "tags": ["a", None], "user": {"name": "é"}, "score": 0.1},
    {"id": 2, "at": AT + dt.timedelta(1), "price": None, "raw": None, "tags": [], "user": None, "score": None},
]
client = weir.Client()


def create(like, **options):
    return client.create_table("py-" + uuid.uuid4().hex, like, compaction={"enabled": False}, **options)


def read(table):
    table.wait_published()
    return DeltaTable(table.location).to_pyarrow_table().sort_by("id")


@pytest.mark.parametrize("make", [list, iter, pa.Table.from_pylist, pl.DataFrame, pd.DataFrame])
def test_every_kind_of_data_gives_the_same_rows(make):
    table = create(make(ROWS), partition_by=["day(at)"])
    receipt = table.append(make(ROWS))
    assert (receipt.rows, receipt.version) == (2, 1)
    assert read(table).to_pylist() == ROWS[::-1]
    assert sorted(file.partition["at_day"] for file in table.files()) == ["2026-01-02", "2026-01-03"]


def test_upsert_patch_and_delete():
    frame = pl.DataFrame({"id": [1, 2, 3], "mail": ["a", "b", "c"], "plan": ["free"] * 3})
    table = create(frame, key=["id"])
    table.upsert(frame)
    table.upsert([{"id": 1, "mail": "new"}])
    table.patch(pd.DataFrame({"id": [2], "plan": ["pro"]}))
    table.delete(pl.DataFrame({"id": [3, 4]}))
    table.wait_published()
    assert pl.read_delta(table.location).sort("id").rows() == [(1, "new", None), (2, "b", "pro")]


def test_an_erasure_has_a_record():
    table = create(pl.DataFrame({"id": [1], "mail": ["a"]}))
    with pytest.raises(TypeError, match="list"):
        table.erase({"mail": "ann"})
    started = table.erase({"mail": ["ann"], "id": [1]}, grace_seconds=5)
    assert table.erasure(started["id"])["columns"] == ["id", "mail"]


def test_categories_and_indexes_of_frames():
    frame = pd.DataFrame({"id": [1, 2, 3], "kind": pd.Categorical(["a", "b", "a"])}).iloc[[2, 0, 1]]
    table = create(frame)
    table.append(frame)
    table.append(pl.DataFrame({"id": [4], "kind": pl.Series(["c"], dtype=pl.Categorical)}))
    table.append({"id": np.int64(5), "kind": pd.NA})
    assert read(table).to_pydict() == {"id": [1, 2, 3, 4, 5], "kind": ["a", "b", "a", "c", None]}


def test_a_large_frame_lands_whole_and_once():
    count = 400_000
    frame = pl.DataFrame({"id": range(count)}).with_columns(
        text=pl.col("id").cast(pl.String).str.pad_start(40, "x"), exact=pl.lit(Decimal("12345678901234567890.123456789"))
    )
    table = create(frame, partition_by="bucket(3, id)")
    first = table.append(frame, id="big", offsets=("s", 0, count))
    assert (first.rows, first.version) == (count, 1)
    assert table.append(frame, id="big", offsets=("s", 0, count)) == first
    assert next(table.files()).stats["maxValues"]["exact"] == Decimal("12345678901234567890.123456789")

    bad = frame.with_columns(id=pl.when(pl.col("id") == count - 1).then(0.5).otherwise(pl.col("id")))
    with pytest.raises(weir.WeirError, match=f'row {count}: column "id": the value 0.5'):
        table.append(bad)
    assert read(table)["id"].to_pylist() == list(range(count))
    assert table.offsets() == {"s": count}


def test_more_partitions_than_a_request_may_have():
    rows = [{"id": n, "k": n} for n in range(1001)]
    table = create(rows, partition_by=["k"])
    assert table.append(rows).version == 1
    assert table.describe()["files"] == 1001


def test_ids_offsets_and_errors():
    table = create([{"id": 1}])
    first = table.append([{"id": 1}], id="a", offsets=weir.Offset("s", 0, 1))
    assert table.append([{"id": 1}], id="a", offsets={"source": "s", "from": 0, "to": 1}) == first
    for code, call in {
        "id_reused": lambda: table.append([{"id": 2}], id="a"),
        "offset_conflict": lambda: table.append([{"id": 2}], offsets=("s", 0, 1)),
        "invalid_row": lambda: table.append([{"id": "x"}]),
        "table_not_found": lambda: client.table("missing").append([{"id": 2}]),
    }.items():
        with pytest.raises(weir.WeirError) as refusal:
            call()
        assert refusal.value.code == code
    assert read(table).to_pylist() == [{"id": 1}]


def test_files_of_your_own():
    table, data = create([{"id": 1}]), io.BytesIO()
    pq.write_table(pa.table({"id": [7]}), data)
    table.upload("own.parquet", data.getvalue())
    table.commit([weir.File("own.parquet", data.tell(), 1)])
    assert read(table).to_pylist() == [{"id": 7}]
    table.commit(remove=["own.parquet"])
    assert list(table.files()) == []


def test_a_lost_answer_is_sent_again_under_the_same_id():
    table, paths = create([{"id": 1}]), []

    class Lossy(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            reply = urllib3.request("POST", os.environ["WEIR_URL"] + self.path, body=body)
            paths.append(self.path)
            if len(paths) > 1:
                self.send_response(reply.status)
                self.end_headers()
                self.wfile.write(reply.data)

    with http.server.HTTPServer(("127.0.0.1", 0), Lossy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{proxy.server_port}"
        with pytest.raises(weir.Unavailable) as unknown:
            weir.Client(url, patience=0).table(table.name).append([{"id": 1}])
        table.append([{"id": 1}], id=unknown.value.id)
        paths.clear()
        weir.Client(url).table(table.name).append([{"id": 2}])
        proxy.shutdown()
    assert len(paths) == 2 and paths[0] == paths[1]
    assert read(table).to_pylist() == [{"id": 1}, {"id": 2}]


def test_revert_takes_versions_or_times():
    table = create([{"id": 1}])
    table.append([{"id": 1}])
    since = dt.datetime.now()
    table.append([{"id": 2}])
    last = table.append([{"id": 3}])
    table.revert(last.version, last.version)
    table.append([{"id": 4}], id="bad-1")
    table.wait_published(table.revert(since, dt.datetime.now(dt.timezone.utc), id_prefix="bad-"))
    assert sorted(pl.read_delta(table.location)["id"]) == [1, 2]


def test_a_restore_stops_for_a_commit_since_its_dry_run():
    table = create([{"id": 1}])
    good = table.append([{"id": 1}])
    table.append([{"id": 2}])
    plan = table.restore(good.version, dry_run=True)
    assert (plan.commits, plan.rows_removed, plan.rows_restored) == (1, 1, 0)
    table.append([{"id": 3}])
    with pytest.raises(weir.WeirError, match="since the dry run"):
        table.restore(good.version, if_version=plan.version)
    assert sorted(row["id"] for row in table.head()) == [1, 2, 3]


def test_rows_can_be_sent_while_the_program_exits():
    table = create([{"id": 1}])
    send = f"weir.Client().table({table.name!r}).append, [{{'id': 1}}], offsets=[('a', 0, 1), ('b', 0, 1)]"
    program = f"import atexit, sys; sys.path[:] = {sys.path!r}; import weir; atexit.register({send})"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert table.describe()["rows"] == 1


def test_events_are_spelt_as_rows_are_and_a_table_can_be_altered():
    table = create(ROWS)
    receipt = table.send_events([ROWS[0], {"id": np.int64(2), "score": float("inf"), "extra": 1}])
    assert (receipt.rescued, receipt.added_columns) == (1, ("_rescued",))
    table.alter({"drop": "tags"})
    first, second = read(table).to_pylist()
    assert (first["score"], first["_rescued"]) == (float("inf"), '{"extra":1}')
    assert second == {name: value for name, value in ROWS[0].items() if name != "tags"} | {"_rescued": None}
