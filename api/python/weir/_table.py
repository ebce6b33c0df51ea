from __future__ import annotations

import hashlib
import itertools
import json
import re
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import asdict, fields
from datetime import datetime
from functools import partial
from threading import Thread
from typing import Any
from urllib.parse import quote

from ._http import Transport, problem_in
from ._rows import Chunk, chunks, plain
from ._types import Data, File, Json, Offset, Receipt, Unavailable, WeirError

# An Offset or a tuple like it, a dict with source, from and to, or a list of those.
Move = tuple[str, int, int] | Mapping[str, Any]
Offsets = Move | list[Move] | None

MAX_BODY_BYTES = 8 << 20
CHUNKS_AT_ONCE = 4


class Table:
    """One table. Get it from Client.table or Client.create_table."""

    def __init__(self, transport: Transport, name: str) -> None:
        self._transport, self.name = transport, name
        self.route = "/tables/" + quote(name, safe="")

    def __repr__(self) -> str:
        return f"<weir.Table {self.name!r} at {self._transport.url}>"

    def describe(self) -> Json:
        """Returns the table's settings and status."""
        return self._transport.call("GET", self.route)

    @property
    def location(self) -> str:
        """The URL from which engines read the table as Delta."""
        return str(self.describe()["location"])

    def append(self, data: Data, id: str | None = None, offsets: Offsets = None) -> Receipt:
        """Appends a frame or dicts of any size: all rows or none, and once.

        Give an `id` or `offsets` to make that hold across restarts of your own program too.
        """
        return self._send(data, id, offsets, None)

    def upsert(self, data: Data, id: str | None = None, offsets: Offsets = None) -> Receipt:
        """Is `append` for a keyed table, where each row replaces that of its key unless its field `_op` says otherwise."""
        return self._send(data, id, offsets, "upsert")

    def delete(self, keys: Data, id: str | None = None, offsets: Offsets = None) -> Receipt:
        """Deletes a keyed table's rows. Each of `keys` needs the key's columns, and the sequence if the table has one."""
        return self._send(keys, id, offsets, "delete")

    def patch(self, data: Data, id: str | None = None, offsets: Offsets = None) -> Receipt:
        """Is `upsert`, but keeps the values of the columns that a row leaves out."""
        return self._send(data, id, offsets, "patch")

    def _send(self, data: Data, id: str | None, offsets: Offsets, op: str | None) -> Receipt:
        id, moves = id or uuid.uuid4().hex, moves_of(offsets)
        pieces = chunks(data)
        first = list(itertools.islice(pieces, 2))
        if not first:
            raise ValueError("the data has no rows")
        with outcome_of(id):
            if len(first) == 1 and len(moves) <= 1 and len(body := first[0].body()) <= MAX_BODY_BYTES:
                try:
                    query = {"id": id, "op": op, **(moves[0] if moves else {})}
                    return receipt_of(self._transport.settle(self.route + "/rows", body, query, first[0].content_type))
                except WeirError as error:
                    if error.code != "too_large":
                        raise
            # The server writes each chunk as files, and one commit adds them all.
            files, rows = self._write_all(itertools.chain(first, pieces), id, op)
            receipt = self._transport.settle(self.route + "/commits", {"id": id, "add": files, "offsets": moves})
        return receipt_of({**receipt, "rows": rows})

    def _write_all(self, pieces: Iterator[Chunk], id: str, op: str | None) -> tuple[list[Json], int]:
        """Sends a few chunks at once. Their files, and the first fault, still come in the order of the rows."""
        files: list[Json] = []
        rows = 0
        sent: deque[Future[list[Json]]] = deque()
        for chunk in pieces:
            if len(sent) == CHUNKS_AT_ONCE:
                files += sent.popleft().result()
            sent.append(in_background(partial(self._write_files, chunk, id, op, rows)))
            rows += len(chunk)
        return files + [file for answer in sent for file in answer.result()], rows

    def _write_files(self, chunk: Chunk, id: str, op: str | None, rows_before: int) -> list[Json]:
        key = hashlib.sha256(f"{id} {rows_before}".encode()).hexdigest()
        try:
            if len(body := chunk.body()) <= MAX_BODY_BYTES or len(chunk) == 1:
                return list(
                    self._transport.call("POST", self.route + "/row-files", body, {"key": key, "op": op}, chunk.content_type)["files"]
                )
        except WeirError as error:
            if error.code != "too_large" or len(chunk) == 1:
                detail = re.sub(r"(?m)^row (\d+)", lambda row: f"row {int(row[1]) + rows_before}", error.detail)
                raise WeirError(error.status, error.code, detail) from None
        half = len(chunk) // 2
        return self._write_files(chunk.part(0, half), id, op, rows_before) + self._write_files(
            chunk.part(half, len(chunk)), id, op, rows_before + half
        )

    def send_events(self, events: Iterable[Json] | bytes, id: str | None = None) -> Receipt:
        """Appends dicts, or JSON as it is, of up to 32 MiB. What does not fit the table is rescued, and the receipt counts it."""
        id = id or uuid.uuid4().hex
        body = events if isinstance(events, bytes) else "\n".join(json.dumps(plain(event)) for event in events).encode()
        with outcome_of(id):
            answer = self._transport.call("POST", self.route + "/events", body, {"id": id})
        return receipt_of(answer | {"dead_letters": answer["deadLetters"], "added_columns": tuple(answer["addedColumns"])})

    def alter(self, *changes: Json, id: str | None = None, dry_run: bool = False) -> Json:
        """Changes columns or partitioning, as in `alter({"rename": "a", "to": "b"}, {"drop": "c"})`, and returns the table.

        It raises the code `rewriting` while compactors rewrite files for the change: ask again.
        """
        id = id or uuid.uuid4().hex
        with outcome_of(id):
            return self._transport.call("POST", self.route + "/alter", {"id": id, "changes": list(changes), "dryRun": dry_run})

    def upload(self, path: str, data: bytes) -> None:
        """Stores a Parquet file of your own below the table's location, for `commit` to add. It overwrites nothing."""
        [target] = self._transport.call("POST", self.route + "/uploads", {"paths": [path]})["uploads"]
        reply = self._transport.send("PUT", target["url"], data, target["headers"])
        # A try whose answer was lost has left the same bytes there.
        is_stored = reply.status == 412 and reply.headers.get("ETag", "").strip('"') == hashlib.md5(data, usedforsecurity=False).hexdigest()
        if reply.status >= 300 and not is_stored:
            raise problem_in(reply)

    def commit(
        self,
        add: Iterable[File] = (),
        remove: Iterable[str] = (),
        remove_partitions: Sequence[Mapping[str, str | None]] = (),
        *,
        id: str | None = None,
        offsets: Offsets = None,
    ) -> Receipt:
        """Adds and removes files in one step."""
        id = id or uuid.uuid4().hex
        files = [{name: value for name, value in asdict(file).items() if value is not None} for file in add]
        body = {"id": id, "add": files, "remove": list(remove), "removePartitions": list(remove_partitions), "offsets": moves_of(offsets)}
        with outcome_of(id):
            return receipt_of(self._transport.settle(self.route + "/commits", body))

    def restore(self, version: int, *, id: str | None = None, dry_run: bool = False, if_version: int | None = None) -> Receipt:
        """Makes the live files those of an earlier version. It refuses if anyone has committed after `if_version`."""
        return self._undo("/restore", {"version": version, "dryRun": dry_run, "ifVersion": if_version}, id)

    def revert(
        self,
        from_version: int | datetime,
        to_version: int | datetime = 0,
        *,
        by: str = "",
        id_prefix: str = "",
        id: str | None = None,
        dry_run: bool = False,
    ) -> Receipt:
        """Undoes the commits that match, by default up to the newest version, and keeps all others. A time may stand for a version."""
        body: Json = {"by": by, "idPrefix": id_prefix, "dryRun": dry_run}
        for end, bound in ("from", from_version), ("to", to_version):
            if isinstance(bound, datetime):
                body[end + "Time"] = bound.astimezone().isoformat()
            else:
                body[end + "Version"] = bound
        return self._undo("/revert", body, id)

    def _undo(self, route: str, body: Json, id: str | None) -> Receipt:
        id = id or uuid.uuid4().hex
        with outcome_of(id):
            answer = self._transport.call("POST", self.route + route, body | {"id": id})
        rows = {"rows_removed": answer.get("rowsRemoved", 0), "rows_restored": answer.get("rowsRestored", 0)}
        return receipt_of(answer | rows | {"writers": tuple(answer.get("writers", ()))})

    def erase(self, where: Mapping[str, Sequence[object]], *, grace_seconds: int = 3600) -> Json:
        """Starts to erase, for good, the rows in which each column has one of its values. Returns the erasure's record."""
        if not all(isinstance(values, list | tuple) for values in where.values()):
            raise TypeError("where needs a list of values for each column")
        body = {"where": plain(where), "graceSeconds": grace_seconds}
        return self._transport.call("POST", self.route + "/erasures", body)

    def erasure(self, id: str) -> Json:
        """Returns an erasure's record as it is now."""
        return self._transport.call("GET", f"{self.route}/erasures/{quote(id, safe='')}")

    def head(self, limit: int = 20, *, key: object = None) -> list[Json]:
        """Returns a few of the newest rows, or that of a key or a list of its parts. Times are text, and fractions Decimals."""
        query = {"limit": limit, "key": None if key is None else json.dumps(plain(key))}
        return list(self._transport.call("GET", self.route + "/rows", query=query)["rows"])

    def files(self, prefix: str | None = None, version: int | None = None) -> Iterator[File]:
        """Yields the live files of one version, by default the newest."""
        for file in self._transport.pages(self.route + "/files", "files", {"prefix": prefix, "version": version}):
            yield File(file["path"], file["size"], file["rows"], file.get("partition"), file.get("stats"))

    def offsets(self) -> dict[str, int]:
        """Returns where each stream source stands."""
        return {entry["source"]: entry["offset"] for entry in self._transport.pages(self.route + "/offsets", "offsets")}

    def wait_published(self, version: Receipt | int | None = None, timeout: float = 60) -> None:
        """Returns once Delta readers see a receipt's version, or by default the present one."""
        deadline, status = time.monotonic() + timeout, self.describe()
        wanted = version.version if isinstance(version, Receipt) else status["version"] if version is None else version
        while status["publishedVersion"] < wanted:
            if time.monotonic() >= deadline:
                raise TimeoutError(f"version {wanted} is not published yet. {status['lastError']}".strip())
            time.sleep(0.1)
            status = self.describe()


def in_background(work: Callable[[], list[Json]]) -> Future[list[Json]]:
    """A pool would refuse work while the program exits, and make Ctrl-C wait for its retries."""
    outcome: Future[list[Json]] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    try:
        Thread(target=run, daemon=True).start()
    except RuntimeError:  # some versions start no thread then
        run()
    return outcome


def moves_of(offsets: Offsets) -> list[Json]:
    moves = [] if offsets is None else offsets if isinstance(offsets, list) else [offsets]
    return [dict(move) if isinstance(move, Mapping) else dict(zip(("source", "from", "to"), Offset(*move), strict=True)) for move in moves]


def receipt_of(answer: Json) -> Receipt:
    return Receipt(**{"version": 0} | {field.name: answer[field.name] for field in fields(Receipt) if field.name in answer})


@contextmanager
def outcome_of(id: str) -> Iterator[None]:
    """Tells the id to whoever must send the data again."""
    try:
        yield
    except Unavailable as error:
        raise Unavailable(str(error), id) from None
