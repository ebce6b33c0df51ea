import static org.junit.platform.engine.discovery.DiscoverySelectors.selectClass;

import java.util.HashMap;
import java.util.Map;
import org.apache.iceberg.catalog.CatalogTests;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.rest.RESTCatalog;
import org.junit.jupiter.api.BeforeEach;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs Iceberg's CatalogTests, and prints a line for each. Its arguments are the catalog's address and the server's bucket. */
public class Conformance extends CatalogTests<RESTCatalog> {
  static String uri;
  static String bucket;
  static RESTCatalog catalog;
  // A dropped table keeps its location for a while, so each case has its own.
  final String folder = java.util.UUID.randomUUID().toString();

  public static void main(String[] args) {
    uri = args[0];
    bucket = args[1];
    catalog = new Conformance().initCatalog("weir", Map.of());
    var tests = LauncherDiscoveryRequestBuilder.request().selectors(selectClass(Conformance.class)).build();
    LauncherFactory.create().execute(tests, new TestExecutionListener() {
      @Override
      public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        if (test.isTest()) {
          var name = ((MethodSource) test.getSource().orElseThrow()).getMethodName();
          var why = result.getThrowable().map(e -> e.toString().replaceAll("\\s+", " ")).orElse("");
          System.out.println("RESULT\t" + name + "\t" + result.getStatus() + "\t" + why);
        }
      }
    });
    System.exit(0);
  }

  @BeforeEach
  void empty() {
    for (var namespace : catalog.listNamespaces()) {
      catalog.listTables(namespace).forEach(catalog::dropTable);
      if (!namespace.toString().equals("default")) {
        catalog.dropNamespace(namespace);
      }
    }
  }

  @Override
  protected RESTCatalog catalog() {
    return catalog;
  }

  @Override
  protected RESTCatalog initCatalog(String name, Map<String, String> more) {
    var properties = new HashMap<>(more);
    properties.putAll(Map.of("uri", uri, "token", "TOKEN"));
    // The tests expect these of every catalog.
    properties.putAll(Map.of(
        "table-default.default-key1", "catalog-default-key1", "table-default.default-key2", "catalog-default-key2",
        "table-default.override-key3", "catalog-default-key3", "table-override.override-key3", "catalog-override-key3",
        "table-override.override-key4", "catalog-override-key4"));
    var made = new RESTCatalog();
    made.initialize(name, properties);
    return made;
  }

  @Override
  protected String baseTableLocation(TableIdentifier table) {
    return "s3://" + bucket + "/chosen/" + folder + "/" + table;
  }

  @Override
  protected boolean requiresNamespaceCreate() {
    return true;
  }

  @Override
  protected boolean supportsServerSideRetry() {
    return true;
  }

  @Override
  protected boolean supportsNamesWithSlashes() {
    return false;
  }

  @Override
  protected boolean supportsNamesWithDot() {
    return false;
  }
}
