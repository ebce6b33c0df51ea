from __future__ import annotations

import json
import random
import time
from collections.abc import Iterator, Mapping
from decimal import Decimal
from urllib.parse import urlencode

import urllib3

from ._types import Json, Unavailable, WeirError

Query = Mapping[str, str | int | None]

RETRYABLE = (429, 502, 503, 504)
# A server holds a request for 25 seconds at most.
TIMEOUT = urllib3.Timeout(connect=5, read=120)


def encode(value: object) -> str:
    """Is json.dumps, but keeps every digit of a Decimal: a rounded bound would hide rows."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{json.dumps(key)}:{encode(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(encode, value)) + "]"
    return format(value, "f") if isinstance(value, Decimal) else json.dumps(value)


class Transport:
    """Sends each request until it is answered."""

    def __init__(self, url: str, token: str | None, patience: float | None) -> None:
        if not url.startswith(("http://", "https://")):
            raise ValueError(f"the server's URL must look like http://127.0.0.1:8080, not {url!r}")
        self.url, self.patience = url.rstrip("/"), patience
        self.headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self.pool = urllib3.PoolManager(maxsize=32, retries=False, timeout=TIMEOUT)

    def deadline(self) -> float:
        return float("inf") if self.patience is None else time.monotonic() + self.patience

    def send(self, method: str, url: str, body: bytes | None, headers: Mapping[str, str]) -> urllib3.BaseHTTPResponse:
        deadline, step = self.deadline(), 0.05
        while True:
            pause = 0
            try:
                reply = self.pool.request(method, url, body=body, headers=headers)
                if reply.status not in RETRYABLE:
                    return reply
                cause = str(problem_in(reply))
                after = reply.headers.get("Retry-After", "")
                pause = int(after) if after.isdigit() else 0
            except urllib3.exceptions.SSLError:
                raise
            except urllib3.exceptions.HTTPError as error:
                cause = str(error)
            if time.monotonic() + pause >= deadline:
                raise Unavailable(cause)
            # The random part keeps refused clients from all coming back together.
            time.sleep(pause + random.uniform(step / 2, step))
            step = min(2 * step, 2)

    def call(
        self, method: str, path: str, body: Json | bytes | None = None, query: Query | None = None, content_type: str = "application/json"
    ) -> Json:
        given = {name: value for name, value in (query or {}).items() if value is not None}
        url = self.url + path + ("?" + urlencode(given) if given else "")
        data = encode(body).encode() if isinstance(body, dict) else body
        reply = self.send(method, url, data, {**self.headers, "Content-Type": content_type})
        if reply.status >= 300:
            raise problem_in(reply)
        # Decimals and their bounds may have more digits than a float.
        answer: Json = json.loads(reply.data or "{}", parse_float=Decimal if path.endswith(("files", "rows")) else float)
        return answer

    def settle(self, path: str, body: Json | bytes, query: Query | None = None, content_type: str = "application/json") -> Json:
        deadline = self.deadline()
        while (receipt := self.call("POST", path, body, query, content_type))["status"] == "accepted":
            if verdict := self.await_verdict(receipt, deadline):
                receipt = verdict
                break
        if receipt["status"] != "committed":
            raise WeirError(409, receipt["error"]["code"], receipt["error"]["detail"])
        return receipt

    def await_verdict(self, receipt: Json, deadline: float) -> Json | None:
        """Returns None if the queue has lost the commit, which must then be sent again."""
        path, query = f"/tables/{receipt['table']}/commits/{receipt['id']}", {"digest": receipt["digest"]}
        try:
            while (receipt := self.call("GET", path, query=query))["status"] == "accepted":
                if time.monotonic() >= deadline:
                    raise Unavailable("the commit is queued, and has no verdict yet")
                time.sleep(0.1)
        except WeirError as error:
            if error.code == "commit_not_found":
                return None
            raise
        return receipt

    def pages(self, path: str, member: str, query: Query | None = None) -> Iterator[Json]:
        cursor = None
        while True:
            page = self.call("GET", path, query={**(query or {}), "cursor": cursor})
            yield from page[member]
            if not (cursor := page.get("nextCursor")):
                return


def problem_in(reply: urllib3.BaseHTTPResponse) -> WeirError:
    try:
        problem = json.loads(reply.data)
        return WeirError(reply.status, problem["code"], problem["detail"])
    except (ValueError, KeyError, TypeError):
        return WeirError(reply.status, "", f"the server answered {reply.status}: {reply.data[:200]!r}")
