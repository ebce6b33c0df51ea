import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Streams the ids below a number into shop.orders. Its arguments are the statement that makes the catalog, and that number. */
public class Flink {
  public static void main(String[] args) throws Exception {
    var config = new Configuration();
    config.setString("execution.checkpointing.interval", "1s");
    config.setString("parallelism.default", "2");
    config.setString("restart-strategy.type", "fixed-delay");
    config.setString("restart-strategy.fixed-delay.attempts", "10");
    for (var key : new String[] {"rest.address", "rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host"}) {
      config.setString(key, "127.0.0.1");
    }
    var flink = TableEnvironment.create(config);
    flink.executeSql(args[0]);
    flink.executeSql("""
        CREATE TEMPORARY TABLE ids (id BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '200',
          'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '%d')""".formatted(Long.parseLong(args[1]) - 1));
    flink.executeSql("INSERT INTO weir.shop.orders SELECT id FROM ids").await();
    System.exit(0);
  }
}
