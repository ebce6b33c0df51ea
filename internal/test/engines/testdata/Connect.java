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
 * Runs a broker, a worker of Kafka Connect, and a slow producer of orders. Its arguments are the connector's file, a folder, and the
 * addresses of the broker, its controller and the worker. The orders change shape once the folder has the file "evolve". They end once
 * it has "stop", and it then gets their number in "sent".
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
        """.formatted(broker, args[4]));
    System.setProperty("sun.java.command", "org.apache.kafka.connect.cli.ConnectStandalone " + worker + " " + args[0]);
    new Thread(() -> ConnectStandalone.main(new String[] {worker, args[0]})).start();

    var signals = Path.of(args[1]);
    int id = 0;
    try (var producer = new KafkaProducer<>(client, new StringSerializer(), new StringSerializer())) {
      for (; !Files.exists(signals.resolve("stop")); id++) {
        var order = Files.exists(signals.resolve("evolve")) ? EVOLVED : FIRST;
        producer.send(new ProducerRecord<>("orders", id % 2, "", order.formatted(id)));
        Thread.sleep(15);
      }
    }
    Files.move(Path.of(write("sent", String.valueOf(id))), signals.resolve("sent"));
  }

  static final String FIRST = """
      {"schema": {"type": "struct", "fields": [{"field": "id", "type": "int64"}, {"field": "n", "type": "int32"}, {"field": "kind", "type": "string"},
        {"field": "to", "type": "struct", "fields": [{"field": "city", "type": "string"}]}]},
       "payload": {"id": %d, "n": 1, "kind": "a", "to": {"city": "Oslo"}}}""";

  // One column is wider, one is optional, and two are new.
  static final String EVOLVED = """
      {"schema": {"type": "struct", "fields": [{"field": "id", "type": "int64"}, {"field": "n", "type": "int64"},
        {"field": "kind", "type": "string", "optional": true}, {"field": "Note", "type": "string"},
        {"field": "to", "type": "struct", "fields": [{"field": "city", "type": "string"}, {"field": "zip", "type": "string"}]}]},
       "payload": {"id": %d, "n": 5000000000, "kind": null, "Note": "late", "to": {"city": "Oslo", "zip": "0150"}}}""";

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
