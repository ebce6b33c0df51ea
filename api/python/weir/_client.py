from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from ._http import Query, Transport
from ._schema import columns_of
from ._table import Table
from ._types import Data, Json


class Client:
    """Talks to one server, and is safe to share between threads.

    `url` and `token` default to WEIR_URL and WEIR_TOKEN. A request that gets no answer is sent again for `patience`
    seconds, or with None for ever, and then raises Unavailable.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, patience: float | None = 120) -> None:
        url = url or os.environ.get("WEIR_URL", "http://127.0.0.1:8080")
        self._transport = Transport(url, token or os.environ.get("WEIR_TOKEN"), patience)

    def table(self, name: str) -> Table:
        """Names a table, without asking whether it exists."""
        return Table(self._transport, name)

    def tables(self) -> Iterator[Json]:
        """Yields every table's settings and status."""
        return self._transport.pages("/tables", "tables")

    def create_table(self, name: str, like: Data | pa.Schema, *, partition_by: Sequence[str] = (), **settings: Any) -> Table:
        """Creates a table with the columns of a frame, of dicts or of an Arrow schema. It appends nothing.

        `settings` are those of the API, such as `sortBy=["at"]`. Doing the same again is no error.
        """
        table = self.table(name)
        keys = [partition_by] if isinstance(partition_by, str) else list(partition_by)
        self.call("PUT", table.route, {"schema": columns_of(like), "partitionBy": keys, **settings})
        return table

    def call(self, method: str, path: str, body: Json | None = None, query: Query | None = None) -> Json:
        """Calls any route of the API."""
        return self._transport.call(method, path, body, query)

    def settle(self, path: str, body: Json) -> Json:
        """Posts something that is answered like a commit, such as a job's result, until it is committed."""
        return self._transport.settle(path, body)
