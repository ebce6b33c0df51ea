import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.connect.cli.ConnectStandalone;

/**
 * Runs a broker, a worker of Kafka Connect, and a slow producer of orders. Its arguments are the connector's file, the number of
 * orders, and the addresses of the broker, its controller and the worker.
 */
public class Connect {
  public static void main(String[] args) throws Exception {
    String broker = args[2];
    startBroker(broker, args[3]);
    Map<String, Object> client = Map.of("bootstrap.servers", broker);
    try (var admin = Admin.create(client)) {
      admin.createTopics(List.of(new NewTopic("orders", 2, (short) 1), new NewTopic("control-iceberg", 1, (short) 1))).all().get();
    }
    // The sink finds the broker by the worker's file, which it takes from the command line.
    // When no records come, a task hears of a commit only once in a flush interval.
    var worker = write("worker.properties", """
        bootstrap.servers=%s
        listeners=http://%s
        offset.storage.file.filename=offsets
        offset.flush.interval.ms=500
        plugin.discovery=service_load
        key.converter=org.apache.kafka.connect.storage.StringConverter
        value.converter=org.apache.kafka.connect.json.JsonConverter
        value.converter.schemas.enable=false
        """.formatted(broker, args[4]));
    System.setProperty("sun.java.command", "org.apache.kafka.connect.cli.ConnectStandalone " + worker + " " + args[0]);
    new Thread(() -> ConnectStandalone.main(new String[] {worker, args[0]})).start();

    int orders = Integer.parseInt(args[1]);
    try (var producer = new KafkaProducer<>(client, new StringSerializer(), new StringSerializer())) {
      for (int id = 0; id < orders; id++) {
        // The second half has a new field.
        var note = id < orders / 2 ? "" : ", \"Note\": \"late\"";
        producer.send(new ProducerRecord<>("orders", id % 2, "", "{\"id\": " + id + note + "}"));
        Thread.sleep(15);
      }
    }
  }

  static void startBroker(String broker, String controller) throws Exception {
    var file = write("broker.properties", """
        process.roles=broker,controller
        node.id=1
        listeners=PLAINTEXT://%s,CONTROLLER://%s
        controller.listener.names=CONTROLLER
        controller.quorum.voters=1@%2$s
        log.dirs=kafka
        group.initial.rebalance.delay.ms=0
        offsets.topic.num.partitions=1
        offsets.topic.replication.factor=1
        transaction.state.log.num.partitions=1
        transaction.state.log.replication.factor=1
        transaction.state.log.min.isr=1
        """.formatted(broker, controller));
    kafka.tools.StorageTool.execute(new String[] {"format", "-t", Uuid.randomUuid().toString(), "-c", file}, System.out);
    new Thread(() -> kafka.Kafka.main(new String[] {file})).start();
  }

  static String write(String name, String text) throws Exception {
    return Files.writeString(Path.of(name), text).toAbsolutePath().toString();
  }
}
