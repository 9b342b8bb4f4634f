import java.io.PrintStream;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;

/** Runs checks and prints the lines that ../results.ts reads. */
final class Checks {
  static final Duration TIMEOUT = Duration.ofSeconds(60);
  /** Kept, because a check may redirect the standard streams. */
  private static final PrintStream OUT = System.out;

  interface Body {
    void run() throws Exception;
  }

  private final List<Callable<Void>> checks = new ArrayList<>();

  void add(String area, String name, Body body) {
    checks.add(() -> {
      try {
        body.run();
        OUT.println(String.join("\t", "pass", area, name));
      } catch (Exception | AssertionError error) {
        error.printStackTrace();
        OUT.println(String.join("\t", "fail", area, name, error.toString().replaceAll("\\s+", " ")));
      }
      return null;
    });
  }

  /** Ends the process, since a failed check may leave a client's threads running. */
  void runAndExit(String version, int atOnce) throws InterruptedException {
    OUT.println("plan\t" + version + "\t" + checks.size());
    Executors.newFixedThreadPool(atOnce).invokeAll(checks);
    System.exit(0);
  }

  static String unique(String label) {
    return label + "-" + UUID.randomUUID().toString().substring(24);
  }

  static void expect(Object actual, Object expected) {
    if (!Objects.equals(actual, expected)) {
      throw new AssertionError(String.format("expected %.400s, got %.400s", expected, actual));
    }
  }

  static void expectFailure(Class<? extends Exception> type, Body body) throws Exception {
    try {
      body.run();
    } catch (Exception error) {
      if (type.isInstance(error) || type.isInstance(error.getCause())) return;
      throw error;
    }
    throw new AssertionError("expected " + type.getSimpleName() + ", but the call succeeded");
  }

  /** Waits for `probe` to give the expected value. */
  static void eventually(Callable<Object> probe, Object expected) throws Exception {
    Instant deadline = Instant.now().plus(TIMEOUT);
    Object actual = probe.call();
    while (!Objects.equals(actual, expected) && Instant.now().isBefore(deadline)) {
      Thread.sleep(20);
      actual = probe.call();
    }
    expect(actual, expected);
  }
}
