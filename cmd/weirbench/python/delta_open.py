"""Times delta-rs opening the table at a URI and listing its files."""

from deltalake import DeltaTable


def open_table(uri: str) -> dict[str, float]:
    start = time.perf_counter()
    table = DeltaTable(uri, storage_options=DELTA_STORAGE)
    files = len(table.file_uris())
    return {"seconds": time.perf_counter() - start, "files": files, "version": table.version()}


open_table(sys.argv[1])  # the first call also starts the library's runtime
print(json.dumps(open_table(sys.argv[1])))
