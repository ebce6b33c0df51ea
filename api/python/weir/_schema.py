"""Finds a table's columns for Arrow's types."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import pyarrow as pa

from ._rows import arrow_stream
from ._types import Data, Json

PRIMITIVES = {
    "bool": "boolean",
    "int8": "byte",
    "int16": "short",
    "int32": "integer",
    "int64": "long",
    "uint8": "short",
    "uint16": "integer",
    "uint32": "long",
    "uint64": "decimal(20,0)",
    "halffloat": "float",
    "float": "float",
    "double": "double",
    "null": "string",
    "string": "string",
    "large_string": "string",
    "string_view": "string",
    "binary": "binary",
    "large_binary": "binary",
    "binary_view": "binary",
    "date32[day]": "date",
    "date64[ms]": "date",
}


def columns_of(like: Data | pa.Schema) -> list[Json]:
    if isinstance(like, pa.Schema):
        return fields_of(like, "")
    if hasattr(like, "__arrow_c_stream__"):
        return fields_of(arrow_stream(like).schema, "")
    return fields_of(pa.array([like] if isinstance(like, Mapping) else list(like)).type, "")


def fields_of(fields: Iterable[pa.Field], path: str) -> list[Json]:
    return [
        {"name": field.name, "type": type_of(field.type, path + field.name), **({} if field.nullable else {"nullable": False})}
        for field in fields
    ]


def type_of(kind: pa.DataType, path: str) -> str | Json:
    if str(kind) in PRIMITIVES:
        return PRIMITIVES[str(kind)]
    if isinstance(kind, pa.BaseExtensionType):
        return type_of(kind.storage_type, path)
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return type_of(kind.value_type, path)
    if pa.types.is_timestamp(kind):
        return "timestamp" if kind.tz else "timestamp_ntz"
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    if pa.types.is_fixed_size_binary(kind):
        return "binary"
    if pa.types.is_struct(kind):
        return {"type": "struct", "fields": fields_of(kind, path + ".")}
    if pa.types.is_map(kind):
        return {"type": "map", "keyType": type_of(kind.key_type, path), "valueType": type_of(kind.item_type, path)}
    if hasattr(kind, "value_field"):
        return {"type": "array", "elementType": type_of(kind.value_type, path)}
    raise TypeError(f"column {path!r} has the type {kind}, which no table can hold: cast it first")
