"""Metadata-only appends with PyIceberg and its SQL catalog, or with Weir's if a fourth argument gives its URL."""

import urllib.request

from pyiceberg.catalog import Catalog
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.schema import Schema
from pyiceberg.typedef import Record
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
    if len(sys.argv) > 4:
        # The files do not exist, on either catalog.
        patch = urllib.request.Request(f"{sys.argv[4]}/tables/{NAME}", b'{"verifyFiles": false}', method="PATCH")
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(patch).close()


def connect() -> Append:
    table = catalog().load_table(NAME)

    def append(name: str) -> bool:
        file = DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=f"{table.location()}/data/{name}",
            file_format=FileFormat.PARQUET,
            partition=Record(),
            record_count=1_000,
            file_size_in_bytes=100_000,
        )
        file.spec_id = 0
        try:
            with table.transaction() as transaction, transaction.update_snapshot().fast_append() as snapshot:
                snapshot.append_data_file(file)
        except CommitFailedException:
            table.refresh()
            return False
        return True

    return append


def count_files() -> int:
    return len(list(catalog().load_table(NAME).scan().plan_files()))


race(create, connect, count_files)
