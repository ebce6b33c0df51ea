import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Times Flink's upsert sink on a table of so many rows, in a local folder, and then its scan of the table. */
public class Upserts {
  public static void main(String[] args) throws Exception {
    long rows = Long.parseLong(args[0]);
    var streaming = environment("streaming");
    streaming.executeSql("CREATE DATABASE lake.bench");
    streaming.executeSql("""
        CREATE TABLE lake.bench.t (id BIGINT, owner BIGINT, page STRING, amount DOUBLE, PRIMARY KEY (id) NOT ENFORCED)
        WITH ('write.upsert.enabled' = 'true')""");
    streaming.executeSql(source("first_rows", rows, "'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '" + (rows - 1) + "'"));
    streaming.executeSql(source("upserts", rows, "'fields.id.min' = '0', 'fields.id.max' = '" + (rows - 1) + "'"));
    var insert = "INSERT INTO lake.bench.t SELECT id, owner, CONCAT('/page/', CAST(page AS STRING)), CAST(cents AS DOUBLE) / 100 FROM %s";
    streaming.executeSql(insert.formatted("first_rows")).await();
    long start = System.nanoTime();
    streaming.executeSql(insert.formatted("upserts")).await();
    double rate = rows / secondsSince(start);

    System.out.println("{\"Rate\": " + rate + ", \"Seconds\": " + timeScan(rows) + "}");
    Runtime.getRuntime().halt(0);
  }

  /** Gives 0 if the scan fails, or takes over a minute. */
  static double timeScan(long rows) throws InterruptedException {
    var batch = environment("batch");
    long start = System.nanoTime();
    var query = "SELECT count(*), sum(owner), max(page), sum(amount) FROM lake.bench.t";
    try {
      long found = CompletableFuture.supplyAsync(() -> batch.executeSql(query).collect().next().<Long>getFieldAs(0)).get(1, TimeUnit.MINUTES);
      return found == rows ? secondsSince(start) : 0;
    } catch (ExecutionException | TimeoutException failure) {
      return 0;
    }
  }

  static TableEnvironment environment(String mode) {
    var config = new Configuration();
    config.setString("execution.runtime-mode", mode);
    config.setString("execution.checkpointing.interval", "1s");
    // The source of the first rows has more state than a checkpoint in memory may hold.
    config.setString("execution.checkpointing.dir", Path.of("checkpoints").toAbsolutePath().toUri().toString());
    config.setString("parallelism.default", "1");
    config.setString("restart-strategy.type", "none");
    for (var key : new String[] {"rest.address", "rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host"}) {
      config.setString(key, "127.0.0.1");
    }
    var flink = TableEnvironment.create(config);
    flink.executeSql("CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = '" + Path.of("lake").toAbsolutePath().toUri() + "')");
    return flink;
  }

  static String source(String name, long rows, String ids) {
    return """
        CREATE TEMPORARY TABLE %s (id BIGINT, owner BIGINT, page INT, cents INT) WITH ('connector' = 'datagen', 'number-of-rows' = '%d',
          'rows-per-second' = '100000000', %s, 'fields.owner.min' = '0', 'fields.owner.max' = '999999',
          'fields.page.min' = '0', 'fields.page.max' = '999', 'fields.cents.min' = '0', 'fields.cents.max' = '99999')""".formatted(name, rows, ids);
  }

  static double secondsSince(long start) {
    return (System.nanoTime() - start) / 1e9;
  }
}
