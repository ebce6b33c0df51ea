"""A client of Weir.

    table = weir.Client("http://127.0.0.1:8080").table("clicks")
    table.append([{"page": "/", "at": datetime.now(timezone.utc)}])

Every call is sent again until it is answered, under the same id, so rows and commits apply once.
"""

from ._client import Client
from ._table import Table
from ._types import File, Json, Offset, Receipt, Unavailable, WeirError

__all__ = ["Client", "File", "Json", "Offset", "Receipt", "Table", "Unavailable", "WeirError"]
