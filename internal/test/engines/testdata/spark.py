"""Drives one Spark session. pyproc's serve.py follows it, and fills in storage."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

from pyspark.sql import SparkSession

storage = {}


def session():
    return SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()


def start(path, folder, properties):
    # These keys open nothing, so the catalog's must. They keep the credential chain from looking further.
    os.environ.update(AWS_ACCESS_KEY_ID="none", AWS_SECRET_ACCESS_KEY="none", AWS_REGION=storage["aws_region"])
    os.environ.update(PATH=path, HOME=folder, SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    os.chdir(folder)
    builder = SparkSession.builder.master("local[2]")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.session.timeZone": "UTC",
    }
    for line in properties.split():
        key, value = line.split("=", 1)
        settings[key] = f"{settings[key]},{value}" if key in settings else value
    for key, value in settings.items():
        builder = builder.config(key, value)
    builder.getOrCreate()


def sql(statement):
    """Gives the rows as text, or the start of the error."""
    try:
        return " ".join(",".join(str(value) for value in row) for row in session().sql(statement).collect())
    except Exception as error:
        return f"error: {error}"[:1500]


def insert_together(table, writers, times):
    def insert(writer):
        for time in range(int(times)):
            session().sql(f"INSERT INTO {table} VALUES ({writer * int(times) + time})")

    with ThreadPoolExecutor(int(writers)) as pool:
        list(pool.map(insert, range(int(writers))))


def race(statement, writers):
    with ThreadPoolExecutor(int(writers)) as pool:
        return " ".join(pool.map(sql, [statement] * int(writers)))


def copy_stream(source, target, checkpoint):
    """Runs a streaming query until it has caught up. Gives the start of its error, if any."""
    try:
        reader = session().readStream
        rows = reader.format("delta").load(source.split("`")[1]) if "`" in source else reader.table(source)
        rows.writeStream.option("checkpointLocation", checkpoint).trigger(once=True).toTable(target).awaitTermination()
    except Exception as error:
        return f"error: {error}"[:1500]
    return ""


def remove_orphans(name):
    """Does what the procedure does, but also to new files."""
    iceberg, java_session = session()._jvm.org.apache.iceberg.spark, session()._jsparkSession
    table = iceberg.Spark3Util.loadIcebergTable(java_session, name)
    action = iceberg.actions.SparkActions.get(java_session).deleteOrphanFiles(table)
    return str(action.olderThan(1 << 50).usePrefixListing(True).execute().orphanFileLocations())


def delete_by_value(name, value):
    """Commits an equality delete on the first column, which Spark's SQL never writes. The table must have no partitions."""
    iceberg = session()._jvm.org.apache.iceberg
    table = iceberg.spark.Spark3Util.loadIcebergTable(session()._jsparkSession, name)
    columns = table.schema().select([table.schema().columns()[0].name()])
    ids = session().sparkContext._gateway.new_array(session()._jvm.int, 1)
    ids[0] = columns.columns()[0].fieldId()
    out = iceberg.encryption.EncryptedFiles.plainAsEncryptedOutput(table.io().newOutputFile(f"{table.location()}/data/not-{value}.parquet"))
    builder = iceberg.data.GenericFileWriterFactory.Builder(table).equalityFieldIds(ids).equalityDeleteRowSchema(columns)
    writer, row = builder.build().newEqualityDeleteWriter(out, table.spec(), None), iceberg.data.GenericRecord.create(columns)
    row.set(0, int(value))
    writer.write(row)
    writer.close()
    table.newRowDelta().addDeletes(writer.toDeleteFile()).commit()


def java_pid():
    return session()._jvm.java.lang.ProcessHandle.current().pid()
