import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import io.javalin.Javalin;
import io.javalin.http.Context;
import java.io.IOException;
import java.util.Arrays;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The orders service: it reserves stock, takes the payment, saves the order and queues its shipment. */
public final class Orders {
  private static final Logger LOG = LoggerFactory.getLogger(Orders.class);
  private static final int RESERVATION_ATTEMPTS = 6;
  private static final int MEGABYTE = 1 << 20;

  private final Store store = new Store();
  private final Queue<byte[]> receipts = new ConcurrentLinkedQueue<>();
  private final Channel channel;

  private Orders() throws Exception {
    var broker = new ConnectionFactory();
    broker.setUri(System.getenv("LAB_BROKER"));
    channel = broker.newConnection().createChannel();
  }

  public static void main(String[] arguments) throws Exception {
    var orders = new Orders();
    var server = Javalin.create(config -> config.showJavalinBanner = false);
    server.get("/healthz", context -> context.result("ok"));
    server.post("/orders", orders::place);
    server.get("/shoppers/{shopper}/orders", orders::list);
    server.start("127.0.0.1", Integer.parseInt(System.getenv("LAB_PORT")));
    Switches.read(orders::release);
    server.stop();
    System.exit(0);
  }

  private void place(Context context) throws Exception {
    String order = context.queryParam("order");
    int cents = Integer.parseInt(Switches.strikes("bad_release") ? "19.99" : "1999");
    renderReceipt();
    if (!reserve()) {
      LOG.error("Could not reserve stock for order {}", order);
      context.status(503);
      return;
    }
    String payments = Peers.address("api.payments.example");
    if (Switches.strikes("misspelt_host")) {
      payments = payments.replace("payments", "paymnets");
    }
    int status = Peers.post(payments, "/v1/charges");
    if (status != 200) {
      LOG.error("Payment for order {} failed with status {}", order, status);
      context.status(502);
      return;
    }
    store.save(order, Integer.parseInt(context.queryParam("shopper")), cents);
    synchronized (channel) {
      channel.basicPublish("", "shipments", null, ("{\"order\":\"" + order + "\"}").getBytes());
    }
    LOG.info("Order {} placed", order);
    context.status(201).result("{}");
  }

  private void list(Context context) throws Exception {
    renderReceipt();
    context.result("{\"rows\":" + store.history(Integer.parseInt(context.pathParam("shopper"))) + "}");
  }

  private boolean reserve() throws InterruptedException {
    for (int attempt = 1; attempt <= RESERVATION_ATTEMPTS; attempt++) {
      try {
        if (Peers.post(Peers.address("inventory"), "/reservations") == 200) {
          return true;
        }
        LOG.warn("Reservation attempt {} was refused", attempt);
      } catch (IOException error) {
        LOG.warn("Reservation attempt {} failed", attempt, error);
      }
      Thread.sleep(20);
    }
    return false;
  }

  private void renderReceipt() {
    int kept = (int) (Switches.size("heap") * MEGABYTE);
    if (kept > 0) {
      // The large buffer is what no longer fits, so the agent's threads keep enough room to report the error.
      receipts.add(Arrays.copyOf(new byte[8 * MEGABYTE], kept));
    }
  }

  private void release() {
    receipts.clear();
    store.returnConnections();
  }
}
