import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;

/** The faults that are on. They come from standard input, which no instrumentation sees. */
final class Switches {
  private static final long PERIOD_NANOS = 100_000_000;
  private static final Map<String, Double> SIZES = new ConcurrentHashMap<>();

  static double size(String name) {
    return SIZES.getOrDefault(name, 0.0);
  }

  static boolean strikes(String name) {
    return Math.random() < size(name);
  }

  /** Takes lines of "NAME SIZE" until the input closes, and runs {@code changed} after each. */
  static void read(Runnable changed) throws IOException {
    var lines = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = lines.readLine()) != null; ) {
      String[] words = line.split(" ");
      SIZES.put(words[0], Double.valueOf(words[1]));
      changed.run();
      if (words[0].equals("cpu_hog")) {
        new Thread(Switches::spin).start();
      }
    }
  }

  private static void spin() {
    for (double share; (share = size("cpu_hog")) > 0; ) {
      long until = System.nanoTime() + (long) (share * PERIOD_NANOS);
      while (System.nanoTime() < until) {}
      LockSupport.parkNanos((long) ((1 - share) * PERIOD_NANOS));
    }
  }
}
