"""Changes a table at random and holds PyIceberg's rows against a model. It runs within icebergtest's prelude.py."""

# ruff: noqa: F821 (connect comes from prelude.py)

import random
import time

import pyarrow as pa
import requests
from pyiceberg.transforms import BucketTransform
from pyiceberg.types import IntegerType, LongType, StringType

NAMES = ["a", "b", "c", "d"]


class Run:
    def __init__(self, url, name, seed):
        self.url, self.name, self.random = url, name, random.Random(seed)
        self.columns, self.rows, self.last_id = {"a": "integer", "b": "string"}, {}, 0
        self.undoable = []
        fixed = [{"name": "id", "type": "long"}, {"name": "part", "type": "string"}]
        columns = fixed + [{"name": n, "type": t} for n, t in self.columns.items()]
        self.call("PUT", "", {"schema": columns, "ingest": {"windowMs": 0}, "delta": {"features": "auto"}})

    def call(self, method, path, body=None):
        while (reply := requests.request(method, f"{self.url}/tables/{self.name}{path}", json=body, timeout=60)).status_code == 409:
            if reply.json()["code"] != "rewriting":
                break
            time.sleep(0.1)
        assert reply.ok, f"{path} {body}: {reply.text}"
        return reply.json()

    def table(self):
        return connect(self.url).load_table(f"default.{self.name}")

    def alter(self, change, in_catalog):
        if self.random.random() < 0.5:
            self.call("POST", "/alter", {"changes": [change]})
        else:
            with self.table().update_schema() as update:
                in_catalog(update)

    def new_rows(self):
        rows = []
        for _ in range(3):
            self.last_id += 1
            values = {name: self.random.randrange(1000) for name in self.columns}
            row = {name: f"s{value}" if self.columns[name] == "string" else value for name, value in values.items()}
            rows.append(row | {"id": self.last_id, "part": self.random.choice("xy")})
        self.rows |= {row["id"]: dict(row) for row in rows}
        return rows

    def send_rows(self):
        rows = self.new_rows()
        self.undoable.append((self.call("POST", "/rows", rows)["version"], [row["id"] for row in rows]))

    def append_file(self):
        table = self.table()
        table.append(pa.Table.from_pylist(self.new_rows(), table.schema().as_arrow()))

    def free_name(self):
        free = [name for name in NAMES if name not in self.columns]
        return self.random.choice(free) if free else None

    def add(self):
        if name := self.free_name():
            kind, field_type = self.random.choice([("integer", IntegerType()), ("string", StringType())])
            self.alter({"add": {"name": name, "type": kind}}, lambda update: update.add_column(name, field_type))
            self.columns[name] = kind

    def rename(self):
        if self.columns and (to := self.free_name()):
            name = self.random.choice(sorted(self.columns))
            self.alter({"rename": name, "to": to}, lambda update: update.rename_column(name, to))
            self.columns[to] = self.columns.pop(name)
            for row in self.rows.values():
                row[to] = row.pop(name, None)

    def drop(self):
        if self.columns:
            name = self.random.choice(sorted(self.columns))
            self.alter({"drop": name}, lambda update: update.delete_column(name))
            del self.columns[name]
            for row in self.rows.values():
                row.pop(name, None)

    def widen(self):
        if name := next((name for name, kind in self.columns.items() if kind == "integer"), None):
            self.alter({"widen": name, "to": "long"}, lambda update: update.update_column(name, LongType()))
            self.columns[name] = "long"

    def repartition(self):
        table = self.table()
        if table.spec().is_unpartitioned():
            with table.update_spec() as update:
                update.add_field("id", BucketTransform(2))
        else:
            specs = [[], ["part"], ["part", "bucket(2, id)"]]
            self.call("POST", "/alter", {"changes": [{"partitionBy": self.random.choice(specs)}]})

    def compact(self):
        self.call("POST", "/compactions", {"rewrite": self.random.random() < 0.5})

    def revert(self):
        if not self.undoable:
            return
        version, ids = self.undoable.pop()
        request = {"id": f"undo-{version}", "fromVersion": version, "toVersion": version}
        reply = requests.post(f"{self.url}/tables/{self.name}/revert", json=request, timeout=60)
        assert reply.ok or reply.json()["code"] == "cannot_revert", reply.text
        for row_id in ids if reply.ok else []:
            del self.rows[row_id]

    def check(self):
        names = ["id", "part", *self.columns]
        want = [{name: row.get(name) for name in names} for _, row in sorted(self.rows.items())]
        table = self.table()
        got = sorted(table.scan().to_arrow().to_pylist(), key=lambda row: row["id"])
        assert got == want, f"{len(got)} rows for {len(want)}: {[pair for pair in zip(got, want, strict=False) if pair[0] != pair[1]][:2]}"
        for name in [name for name in names if want and want[0][name] is not None]:
            value = want[0][name]
            found = table.scan(f"{name} = {value!r}").to_arrow()
            assert len(found) == sum(row[name] == value for row in want), f"the filter {name} = {value!r} gives {len(found)} rows"


def random_changes(url, name, steps):
    run, done = Run(url, name, name), []
    changes = [run.add, run.rename, run.drop, run.widen, run.repartition, run.compact, run.revert]
    for _ in range(int(steps)):
        step = run.random.choice(changes + 2 * [run.send_rows, run.append_file])
        done.append(step.__name__)
        try:
            step()
            if run.random.random() < 0.4:
                run.check()
        except Exception as error:
            raise AssertionError(f"after {done}: {error}") from error
    run.check()
