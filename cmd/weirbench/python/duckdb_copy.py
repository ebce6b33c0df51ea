"""Times a COPY statement of DuckDB's."""

import duckdb

db = duckdb.connect(
    config={
        "extension_directory": sys.prefix + "/duckdb/extensions",
        "allow_unsigned_extensions": True,
        "autoinstall_known_extensions": False,
    }
)
db.execute("LOAD httpfs")
db.execute("SET enable_progress_bar = false")  # it would go to standard output, with the result
db.execute(
    f"CREATE SECRET (TYPE s3, KEY_ID '{ACCESS_KEY}', SECRET '{SECRET_KEY}', REGION '{REGION}',"
    f" ENDPOINT '{ENDPOINT.removeprefix('http://')}', URL_STYLE 'path', USE_SSL false)"
)
start = time.perf_counter()
[(rows,)] = db.execute(sys.argv[1]).fetchall()
print(json.dumps({"seconds": time.perf_counter() - start, "rows": rows}))
