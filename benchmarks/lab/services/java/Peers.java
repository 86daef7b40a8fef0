import com.google.gson.JsonParser;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;

/** Calls to other services. The JVM resolves their names from the lab's hosts file alone. */
final class Peers {
  private static final HttpClient CLIENT = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  /** The host and port of any one instance. */
  static String address(String service) throws IOException {
    var registry = JsonParser.parseString(Files.readString(Path.of(System.getenv("LAB_REGISTRY"))));
    var addresses = registry.getAsJsonObject().getAsJsonArray(service);
    return addresses.get((int) (Math.random() * addresses.size())).getAsString();
  }

  /** The status of the answer. */
  static int post(String address, String path) throws IOException, InterruptedException {
    var request = HttpRequest.newBuilder(URI.create("http://" + address + path)).timeout(Duration.ofSeconds(10));
    request.POST(HttpRequest.BodyPublishers.noBody());
    return CLIENT.send(request.build(), HttpResponse.BodyHandlers.discarding()).statusCode();
  }
}
