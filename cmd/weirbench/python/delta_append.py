"""Metadata-only appends with delta-rs."""

from deltalake import DeltaTable, Field, Schema
from deltalake.exceptions import CommitFailedError
from deltalake.transaction import AddAction

URI = f"s3://{BUCKET}/delta"
SCHEMA = Schema([Field("id", "long")])


def create() -> None:
    DeltaTable.create(URI, SCHEMA, storage_options=DELTA_STORAGE)


def connect() -> Append:
    table = DeltaTable(URI, storage_options=DELTA_STORAGE)

    def append(name: str) -> bool:
        add = AddAction(name, 100_000, {}, int(time.time() * 1000), True, '{"numRecords": 1000}')
        table.update_incremental()
        try:
            table.create_write_transaction([add], "append", SCHEMA)
        except CommitFailedError:  # only once its own retries are used up
            return False
        return True

    return append


def count_files() -> int:
    return len(DeltaTable(URI, storage_options=DELTA_STORAGE).file_uris())


race(create, connect, count_files)
