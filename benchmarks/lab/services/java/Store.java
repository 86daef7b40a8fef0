import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** The orders' tables, behind a HikariCP pool of its default ten connections. */
final class Store {
  private final HikariDataSource pool = new HikariDataSource();
  private final Queue<Connection> unreturned = new ConcurrentLinkedQueue<>();

  Store() throws SQLException {
    pool.setJdbcUrl(System.getenv("LAB_JDBC"));
    pool.setConnectionTimeout(3000);
    pool.getConnection().close();
  }

  void save(String order, int shopper, int cents) throws SQLException {
    try (var connection = connect();
        var insert = connection.prepareStatement("INSERT INTO orders (id, shopper, cents) VALUES (?, ?, ?)")) {
      insert.setString(1, order);
      insert.setInt(2, shopper);
      insert.setInt(3, cents);
      insert.executeUpdate();
    }
  }

  /** The number of orders and lines in a shopper's history. */
  int history(int shopper) throws SQLException {
    try (var connection = connect()) {
      int rows = count(connection, "SELECT id, cents FROM orders WHERE shopper = ? LIMIT 50", shopper);
      int lazyLines = (int) Switches.size("n_plus_one");
      if (lazyLines == 0) {
        return rows + count(connection, "SELECT id, product FROM order_lines WHERE id <= ?", 50);
      }
      for (int line = 1; line <= lazyLines; line++) {
        rows += count(connection, "SELECT id, product FROM order_lines WHERE id = ?", line);
      }
      return rows;
    }
  }

  void returnConnections() {
    for (Connection connection; (connection = unreturned.poll()) != null; ) {
      try {
        connection.close();
      } catch (SQLException error) {
        throw new IllegalStateException(error);
      }
    }
  }

  private Connection connect() throws SQLException {
    if (Switches.strikes("pool_exhausted")) {
      unreturned.add(pool.getConnection());
      // A request that was still waiting for the pool when the fault ended must not keep its connection.
      if (Switches.size("pool_exhausted") == 0) {
        returnConnections();
      }
    }
    return pool.getConnection();
  }

  private static int count(Connection connection, String query, int value) throws SQLException {
    try (var select = connection.prepareStatement(query)) {
      select.setInt(1, value);
      int rows = 0;
      for (var result = select.executeQuery(); result.next(); ) {
        rows++;
      }
      return rows;
    }
  }
}
