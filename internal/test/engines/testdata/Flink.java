import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/**
 * Runs its arguments as statements. The last is a job that reads the stream ids, which goes on until the process is killed: if the
 * sink's writers end on both sides of a checkpoint, Iceberg's committer can lose the last files of one of them.
 */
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
    flink.executeSql("""
        CREATE TEMPORARY TABLE ids (id BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '200',
          'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '200000')""");
    for (var statement : args) {
      flink.executeSql(statement).await();
    }
  }
}
