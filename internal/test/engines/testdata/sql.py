"""Drives DuckDB and ClickHouse. pyproc's serve.py follows it, and fills in storage."""

import functools
import importlib.resources
import os
import subprocess
import sys

storage = {}

# These keys open nothing, so the catalog's must. They keep the credential chain from looking further.
os.environ.update(AWS_ACCESS_KEY_ID="none", AWS_SECRET_ACCESS_KEY="none", AWS_REGION="us-east-1")


@functools.cache
def duck(folder):
    import duckdb

    connection = duckdb.connect(config={"extension_directory": folder, "autoinstall_known_extensions": False})
    connection.execute(f"SET home_directory = '{folder}'")
    for name in ["httpfs", "avro", "iceberg", "delta"]:
        (path,) = importlib.resources.files(f"duckdb_extension_{name}").rglob("*.duckdb_extension")
        connection.load_extension(str(path))
    return connection


@functools.cache
def click(folder):
    from chdb import session

    return session.Session(folder)


def duckdb(folder, statements):
    """Gives the last statement's rows as text, or the start of the error."""
    try:
        return " ".join(",".join(str(value) for value in row) for row in duck(folder).execute(statements).fetchall())
    except Exception as error:
        return f"error: {error}"[:1500]


def clickhouse(folder, statements):
    for statement in statements.strip().removesuffix(";").split(";\n"):
        rows = click(folder).query(statement, "CSV")
    return " ".join(str(rows).split())


def clickhouse_without_a_path(_, statements):
    """Runs the statements in a session that chdb tears down afterwards."""
    program = "import chdb, sys; session = chdb.connect(); [session.query(s) for s in sys.argv[1:]]; session.close()"
    subprocess.run([sys.executable, "-c", program, *statements.split(";\n")[:-1]], check=True)
    return ""
