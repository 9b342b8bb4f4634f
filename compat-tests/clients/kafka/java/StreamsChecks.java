import java.nio.file.Files;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KafkaStreams.State;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.processor.StateRestoreListener;

/**
 * Counts words in one-minute windows under exactly_once_v2, and restarts on an empty state directory.
 * The checks are steps of one story, so they run in order. Usage: StreamsChecks BROKERS
 */
public final class StreamsChecks implements StateRestoreListener {
  private static final long WINDOW_MS = 60_000;

  private final Cluster cluster;
  private final String applicationId = Checks.unique("streams");
  private final long firstWindowMs = (System.currentTimeMillis() / WINDOW_MS - 5) * WINDOW_MS;
  private final AtomicLong restoredRecords = new AtomicLong();
  private final List<String> expectedOutput = new ArrayList<>();
  private final String input;
  private final String output;
  private KafkaStreams streams;

  private StreamsChecks(String brokers) throws Exception {
    cluster = new Cluster(brokers);
    input = cluster.createTopic(2);
    output = cluster.createTopic(1);
  }

  public static void main(String[] args) throws Exception {
    var story = new StreamsChecks(args[0]);
    var checks = new Checks();
    checks.add("transactions", "windowed counts are committed, and aborted input is left out", story::count);
    checks.add("admin", "the internal topics get their cleanup policies", story::internalTopics);
    checks.add("consume", "a restart restores the store from its changelog", story::restart);
    checks.add("transactions", "counts go on after the restart, each exactly once", story::countOn);
    checks.add("groups", "the application's offsets reach the end of its input", story::offsets);
    checks.runAndExit(Cluster.CLIENT_VERSION, 1);
  }

  private Topology topology() {
    var builder = new StreamsBuilder();
    builder.<String, String>stream(input)
        .groupBy((key, word) -> word, Grouped.as("words"))
        .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofMillis(WINDOW_MS), Duration.ofHours(1)))
        .count(Materialized.as("counts"))
        .toStream()
        .map((word, count) -> {
          long window = (word.window().start() - firstWindowMs) / WINDOW_MS;
          return KeyValue.pair(word.key(), word.key() + "/" + window + "=" + count);
        })
        .to(output);
    return builder.build();
  }

  private void start() throws Exception {
    streams = new KafkaStreams(topology(), new StreamsConfig(cluster.config(Map.of(
        "application.id", applicationId,
        "processing.guarantee", StreamsConfig.EXACTLY_ONCE_V2,
        "state.dir", Files.createTempDirectory("state").toString(),
        // Without a cache every update is emitted, so a lost or repeated one shows.
        "statestore.cache.max.bytes", 0,
        // The default of 10 s is too tight for a loaded machine.
        "producer.transaction.timeout.ms", 60_000,
        "default.key.serde", Serdes.StringSerde.class,
        "default.value.serde", Serdes.StringSerde.class))));
    streams.setGlobalStateRestoreListener(this);
    streams.start();
    Checks.eventually(() -> streams.state() == State.RUNNING || streams.state().hasCompletedShutdown(), true);
    Checks.expect(streams.state(), State.RUNNING);
  }

  private void stop() {
    var options = CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP);
    Checks.expect(streams.close(options.withTimeout(Checks.TIMEOUT)), true);
  }

  private ProducerRecord<String, String> word(int partition, int window, String word) {
    return new ProducerRecord<>(input, partition, firstWindowMs + window * WINDOW_MS, null, word);
  }

  private void expectMoreOutput(String... updates) throws Exception {
    expectedOutput.addAll(List.of(updates));
    var actual = Cluster.values(cluster.read(output, expectedOutput.size()));
    Checks.expect(actual.stream().sorted().toList(), expectedOutput.stream().sorted().toList());
  }

  private void count() throws Exception {
    try (var producer = cluster.transactionalProducer(Checks.unique("txn"))) {
      producer.beginTransaction();
      Cluster.send(producer, List.of(word(0, 0, "ash"), word(1, 0, "aborted")));
      producer.abortTransaction();
      // This transaction waits for the abort's markers, which fixes the offsets that follow.
      producer.beginTransaction();
      Cluster.send(producer, List.of(word(0, 0, "ash"), word(1, 0, "ash"), word(0, 0, "oak"), word(1, 1, "ash")));
      producer.commitTransaction();
    }
    start();
    expectMoreOutput("ash/0=1", "ash/0=2", "oak/0=1", "ash/1=1");
  }

  private void internalTopics() throws Exception {
    Checks.expect(cleanupPolicy("counts-changelog"), "compact,delete");
    Checks.expect(cleanupPolicy("words-repartition"), "delete");
  }

  private String cleanupPolicy(String suffix) throws Exception {
    var topic = new ConfigResource(ConfigResource.Type.TOPIC, applicationId + "-" + suffix);
    return cluster.admin.describeConfigs(List.of(topic)).all().get().get(topic).get("cleanup.policy").value();
  }

  private void restart() throws Exception {
    stop();
    Checks.expect(restoredRecords.get(), 0L);
    start();
    Checks.eventually(restoredRecords::get, 4L);
  }

  private void countOn() throws Exception {
    cluster.produce(List.of(word(0, 0, "ash"), word(1, 0, "oak"), word(0, 1, "ash"), word(1, 2, "elm")));
    expectMoreOutput("ash/0=3", "oak/0=2", "ash/1=2", "elm/2=1");
  }

  private void offsets() throws Exception {
    stop();
    for (int partition : List.of(0, 1)) {
      // Five records and two markers.
      Checks.eventually(() -> committedOffset(new TopicPartition(input, partition)), 7L);
    }
    expectMoreOutput();
  }

  private Long committedOffset(TopicPartition partition) throws Exception {
    var offsets = cluster.admin.listConsumerGroupOffsets(applicationId).partitionsToOffsetAndMetadata().get();
    return offsets.containsKey(partition) ? offsets.get(partition).offset() : null;
  }

  @Override
  public void onRestoreStart(TopicPartition partition, String store, long startOffset, long endOffset) {}

  @Override
  public void onBatchRestored(TopicPartition partition, String store, long endOffset, long count) {}

  @Override
  public void onRestoreEnd(TopicPartition partition, String store, long count) {
    restoredRecords.addAndGet(count);
  }
}
