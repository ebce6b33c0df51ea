"""Appends of 1,000 rows with PyIceberg and its SQL catalog, or with Weir's if a fourth argument gives its URL."""

import pyarrow as pa
from pyiceberg.catalog import Catalog
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.schema import Schema
from pyiceberg.types import LongType, NestedField

NAME = "bench.events"


def catalog() -> Catalog:
    properties = {
        "uri": os.environ["WEIR_POSTGRES_URL"].replace("postgres://", "postgresql+psycopg2://"),
        "warehouse": f"s3://{BUCKET}/iceberg",
        "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO",
        "s3.endpoint": ENDPOINT,
        "s3.region": REGION,
        "s3.access-key-id": ACCESS_KEY,
        "s3.secret-access-key": SECRET_KEY,
    }
    if len(sys.argv) > 4:
        return RestCatalog("bench", **properties | {"uri": sys.argv[4] + "/iceberg"})
    return SqlCatalog("bench", **properties)


def create() -> None:
    tables = catalog()
    tables.create_namespace("bench")
    tables.create_table(NAME, Schema(NestedField(1, "id", LongType())))


def connect() -> Append:
    table = catalog().load_table(NAME)
    rows = pa.table({"id": range(1000)})

    def append(_: str) -> bool:
        try:
            table.append(rows)
        except CommitFailedException:
            table.refresh()
            return False
        return True

    return append


def count_files() -> int:
    return len(list(catalog().load_table(NAME).scan().plan_files()))


race(create, connect, count_files)
