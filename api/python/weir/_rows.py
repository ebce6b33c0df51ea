"""Turns data into the bodies of requests."""

from __future__ import annotations

import base64
import datetime
import json
import math
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa

from ._types import Data

# Half of what a request may have.
CHUNK_BYTES = 4 << 20
CHUNK_ROWS = 250_000


@dataclass
class JsonChunk:
    lines: list[bytes]
    content_type = "application/json"

    def __len__(self) -> int:
        return len(self.lines)

    def part(self, start: int, end: int) -> JsonChunk:
        return JsonChunk(self.lines[start:end])

    def body(self) -> bytes:
        return b"\n".join(self.lines)


@dataclass
class ArrowChunk:
    rows: pa.Table
    content_type = "application/vnd.apache.arrow.stream"

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, start: int, end: int) -> ArrowChunk:
        return ArrowChunk(self.rows.slice(start, end - start))

    def body(self) -> bytes:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self.rows.schema) as writer:
            writer.write_table(self.rows.combine_chunks())
        return bytes(sink.getvalue())


Chunk = JsonChunk | ArrowChunk


def chunks(data: Data) -> Iterator[Chunk]:
    """Yields the rows in order, about CHUNK_BYTES at a time."""
    if hasattr(data, "__arrow_c_stream__"):
        return arrow_chunks(arrow_stream(data))
    return json_chunks([data] if isinstance(data, Mapping) else data)


def json_chunks(rows: Iterable[Mapping[str, object]]) -> Iterator[Chunk]:
    lines: list[bytes] = []
    size = 0
    for row in rows:
        if not isinstance(row, Mapping):
            raise TypeError(f"give a frame, a dict or dicts, not {type(row).__name__}")
        lines.append(json.dumps(plain(row), separators=(",", ":")).encode())
        size += len(lines[-1])
        if size >= CHUNK_BYTES or len(lines) >= CHUNK_ROWS:
            yield JsonChunk(lines)
            lines, size = [], 0
    if lines:
        yield JsonChunk(lines)


def plain(value: object) -> object:
    """Spells what JSON lacks as the server reads it."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if type(value).__name__ in ("NAType", "NaTType"):  # the nulls of pandas
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Decimal | uuid.UUID):
        return str(value)
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if hasattr(value, "tolist") and getattr(getattr(value, "dtype", None), "kind", "") not in "mM":  # of numpy, but for times
        return plain(value.tolist())
    raise TypeError(f"no column can hold {value!r}, of the type {type(value).__name__}")


def arrow_stream(data: object) -> pa.RecordBatchReader:
    """Leaves out an index of pandas that has no name, and spells out what slices badly."""
    source = pa.RecordBatchReader.from_stream(data)
    kept = [field for field in source.schema if not re.fullmatch(r"__index_level_\d+__", field.name)]
    schema = pa.schema([field.with_type(sliceable(field.type)) for field in kept])
    return pa.RecordBatchReader.from_batches(schema, (batch.select(schema.names).cast(schema) for batch in source))


def sliceable(kind: pa.DataType) -> pa.DataType:
    """A slice of a view or a dictionary would be sent with the values of the whole."""
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_dictionary(kind) and not pa.types.is_string_view(kind.value_type):
        return kind.value_type
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(sliceable(field.type)) for field in kind])
    if pa.types.is_large_list(kind):
        return pa.large_list(sliceable(kind.value_type))
    return kind


def arrow_chunks(stream: pa.RecordBatchReader) -> Iterator[Chunk]:
    held: list[pa.RecordBatch] = []
    size = rows = 0
    for batch in stream:
        step = max(1, min(CHUNK_ROWS, len(batch) * CHUNK_BYTES // max(1, batch.nbytes)))
        for start in range(0, len(batch), step):
            piece = batch.slice(start, step)
            if held and (size + piece.nbytes > CHUNK_BYTES or rows + len(piece) > CHUNK_ROWS):
                yield ArrowChunk(pa.Table.from_batches(held))
                held, size, rows = [], 0, 0
            held.append(piece)
            size, rows = size + piece.nbytes, rows + len(piece)
    if held:
        yield ArrowChunk(pa.Table.from_batches(held))
