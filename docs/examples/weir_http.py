"""The little HTTP that the Python examples share. It reads WEIR_URL and, if set, WEIR_TOKEN."""

import http.client
import json
import os
import random
import time
import urllib.error
import urllib.request
from typing import Any

Json = dict[str, Any]


class Problem(Exception):
    """An answer that sending the request again would not change."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(f"{detail} ({code})")
        self.code = code


def call(method: str, path: str, body: Json | None = None) -> Json:
    """Sends a request until it is answered. The body stays the same, so a commit applies at most once."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(os.environ["WEIR_URL"] + path, data, method=method)
    if token := os.environ.get("WEIR_TOKEN"):
        request.add_header("Authorization", f"Bearer {token}")
    while True:
        pause = 1
        try:
            with urllib.request.urlopen(request, timeout=60) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            if error.code not in (429, 502, 503, 504):
                problem = json.load(error)
                raise Problem(problem["code"], problem["detail"]) from None
            pause = int(error.headers.get("Retry-After", pause))
        except (OSError, http.client.HTTPException):
            pass  # the outcome is unknown
        time.sleep(pause + random.random())


def settle(path: str, body: Json) -> Json:
    """Sends a commit or a job's result until it is committed. A rejection raises Problem."""
    while (receipt := call("POST", path, body))["status"] == "accepted":
        time.sleep(0.1)
    return receipt
