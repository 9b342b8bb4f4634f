import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.common.utils.Exit;

/** One of Kafka's command-line tools, called in this JVM. Only one may run at a time, as it takes over System.out. */
record Tool(String mainClass, String brokers) {
  record Outcome(int exitCode, String output) {}

  /** `arguments` is split at spaces. */
  Outcome attempt(String arguments) throws Exception {
    List<Integer> exitCodes = new ArrayList<>();
    Exit.setExitProcedure((code, message) -> exitCodes.add(code));
    var output = new ByteArrayOutputStream();
    PrintStream original = System.out;
    System.setOut(new PrintStream(output, true));
    try {
      String[] args = ("--bootstrap-server " + brokers + " " + arguments).split(" ");
      Class.forName(mainClass).getMethod("main", String[].class).invoke(null, (Object) args);
    } finally {
      System.setOut(original);
      Exit.resetExitProcedure();
    }
    return new Outcome(exitCodes.isEmpty() ? 0 : exitCodes.get(0), output.toString());
  }

  /** The lines of a successful run, with single spaces and without the blank ones. */
  List<String> run(String arguments) throws Exception {
    Outcome outcome = attempt(arguments);
    if (outcome.exitCode() != 0) throw new AssertionError(mainClass + " " + arguments + ": " + outcome);
    return outcome.output().lines().map(line -> line.trim().replaceAll("\\s+", " ")).filter(l -> !l.isEmpty()).toList();
  }

  /** The named columns of each row of the table that the tool prints, sorted. */
  List<String> table(String arguments, String... columns) throws Exception {
    List<List<String>> lines = run(arguments).stream()
        .map(line -> List.of(line.split(" ")))
        .dropWhile(cells -> !cells.containsAll(List.of(columns)))
        .toList();
    if (lines.isEmpty()) return List.of();
    return lines.stream().skip(1).map(cells -> pick(lines.get(0), cells, columns)).sorted().toList();
  }

  private static String pick(List<String> header, List<String> cells, String... columns) {
    Map<String, String> row = new HashMap<>();
    for (int i = 0; i < Math.min(header.size(), cells.size()); i++) row.put(header.get(i), cells.get(i));
    return String.join(" ", Stream.of(columns).map(row::get).toList());
  }
}
