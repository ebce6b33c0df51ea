import java.net.InetSocketAddress;
import java.net.URI;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.apache.iceberg.types.Types;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.server.Server;

/** Serves Iceberg's reference REST catalog, or races appenders on any REST catalog. */
public class Catalogs {
  static final TableIdentifier EVENTS = TableIdentifier.of("default", "events");

  public static void main(String[] args) throws Exception {
    if (args[0].equals("serve")) {
      serve(URI.create("http://" + args[1]));
    } else {
      try {
        race(args[1], Integer.parseInt(args[2]), Double.parseDouble(args[3]), Double.parseDouble(args[4]));
      } catch (Exception failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1); // the pools' threads would keep it alive
      }
    }
  }

  static Map<String, String> properties(String uri) {
    return new HashMap<>(Map.of(
        "uri", uri,
        "io-impl", "org.apache.iceberg.aws.s3.S3FileIO",
        "s3.endpoint", System.getenv("WEIR_S3_ENDPOINT"),
        "s3.path-style-access", "true",
        "s3.access-key-id", System.getenv("WEIR_S3_ACCESS_KEY"),
        "s3.secret-access-key", System.getenv("WEIR_S3_SECRET_KEY"),
        "client.region", System.getenv("WEIR_S3_REGION")));
  }

  static void serve(URI address) throws Exception {
    var postgres = URI.create(System.getenv("WEIR_POSTGRES_URL"));
    var properties = properties("jdbc:postgresql://" + postgres.getHost() + ":" + postgres.getPort() + postgres.getPath());
    var user = postgres.getUserInfo().split(":", 2);
    properties.put("jdbc.user", user[0]);
    properties.put("jdbc.password", user.length > 1 ? user[1] : "");
    properties.put("warehouse", "s3://" + System.getenv("WEIR_S3_BUCKET") + "/reference");
    var catalog = new JdbcCatalog();
    catalog.initialize("reference", properties);
    catalog.createNamespace(Namespace.of("default"));
    var routes = new ServletContextHandler();
    routes.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
    var server = new Server(new InetSocketAddress(address.getHost(), address.getPort()));
    server.setHandler(routes);
    server.start();
    server.join();
  }

  /** Each client appends one file at a time, with Iceberg's default retries. A failure is an append that has given up. */
  static void race(String uri, int clients, double warm, double span) throws Exception {
    var catalog = new RESTCatalog();
    catalog.initialize("bench", properties(uri));
    if (!catalog.tableExists(EVENTS)) {
      catalog.createTable(EVENTS, new Schema(Types.NestedField.optional(1, "id", Types.LongType.get())));
    }
    AtomicLong total = new AtomicLong(), committed = new AtomicLong(), failed = new AtomicLong();
    long start = System.nanoTime() + (long) (warm * 1e9), end = start + (long) (span * 1e9);
    var writers = new ArrayList<Callable<Void>>();
    for (int client = 0; client < clients; client++) {
      var table = catalog.loadTable(EVENTS);
      writers.add(() -> {
        while (System.nanoTime() < end) {
          boolean won = append(table);
          long now = System.nanoTime();
          total.addAndGet(won ? 1 : 0);
          (won ? committed : failed).addAndGet(start <= now && now < end ? 1 : 0);
        }
        return null;
      });
    }
    for (var writer : Executors.newFixedThreadPool(clients).invokeAll(writers)) {
      writer.get();
    }
    long files = Long.parseLong(catalog.loadTable(EVENTS).currentSnapshot().summary().get("total-data-files"));
    if (files != total.get()) {
      throw new IllegalStateException("the table has " + files + " files after " + total + " commits");
    }
    System.out.println("{\"Rate\": " + committed.get() / span + ", \"Failures\": " + failed.get() / span + "}");
    Runtime.getRuntime().halt(0);
  }

  static boolean append(Table table) {
    var path = table.location() + "/data/" + UUID.randomUUID() + ".parquet";
    var file = DataFiles.builder(PartitionSpec.unpartitioned()).withPath(path).withFileSizeInBytes(100_000).withRecordCount(1_000).build();
    try {
      table.newAppend().appendFile(file).commit();
      return true;
    } catch (CommitFailedException conflict) {
      return false;
    }
  }
}
