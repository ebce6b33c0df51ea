from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

Json = dict[str, Any]


class ArrowStream(Protocol):
    """A frame of pandas, Polars, pyarrow, DuckDB or any other library that speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Data = ArrowStream | Mapping[str, object] | Iterable[Mapping[str, object]]


class WeirError(Exception):
    """An answer that sending the request again would not change. Nothing of it has applied."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, code, detail)
        self.status, self.code, self.detail = status, code, detail

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})" if self.code else self.detail


class Unavailable(TimeoutError):
    """No answer came in time, so the outcome is unknown. Send the same data again with this `id`."""

    def __init__(self, cause: str, id: str | None = None) -> None:
        super().__init__(cause if id is None else f"{cause}; the outcome is unknown, so send it again with id={id!r}")
        self.id = id


class Offset(NamedTuple):
    """Moves a stream source. The commit is rejected unless the source stands at `start`."""

    source: str
    start: int
    end: int


@dataclass(frozen=True)
class Receipt:
    """A commit that has applied, for good, or a dry run. An undo counts its files in added and removed."""

    table: str
    id: str
    digest: str
    version: int
    rows: int = 0
    status: str = "committed"
    added: int = 0
    removed: int = 0
    rescued: int = 0
    dead_letters: int = 0
    added_columns: tuple[str, ...] = ()
    commits: int | None = None
    writers: tuple[str, ...] = ()
    rows_removed: int = 0
    rows_restored: int = 0


@dataclass(frozen=True)
class File:
    """A Parquet file. Its path lies below the table's location."""

    path: str
    size: int
    rows: int
    partition: dict[str, str | None] | None = None
    stats: Json | None = field(default=None, repr=False)
