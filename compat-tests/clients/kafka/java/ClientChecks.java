import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.errors.RecordTooLargeException;

/** The Java producer and consumer. Usage: ClientChecks BROKERS */
public final class ClientChecks {
  private static final List<Integer> FOUR_PARTITIONS = List.of(0, 1, 2, 3);
  private static final Map<String, Map<String, ?>> GROUP_MODES = new TreeMap<>(Map.of(
      "eager", classic(RangeAssignor.class),
      "cooperative", classic(CooperativeStickyAssignor.class),
      "consumer protocol", Map.of("group.protocol", "consumer")));

  private static Cluster cluster;

  public static void main(String[] args) throws Exception {
    cluster = new Cluster(args[0]);
    var checks = new Checks();
    GROUP_MODES.forEach((name, mode) -> {
      checks.add("groups", name + ": two members share partitions, and one takes over", () -> rebalance(mode));
      checks.add("groups", name + ": a new member resumes from the commit", () -> resume(mode));
      checks.add("transactions", name + ": offsets commit and abort with the output", () -> offsetsInTransaction(mode));
    });
    for (String codec : List.of("gzip", "snappy", "lz4", "zstd")) checks.add("codecs", codec, () -> codec(codec));
    checks.add("produce", "each partition numbers its records in order", ClientChecks::numbering);
    checks.add("produce", "the broker refuses an oversized record, and takes the next", ClientChecks::oversized);
    checks.add("consume", "keys, headers, timestamps and nulls come back", ClientChecks::fields);
    checks.add("consume", "a timestamp finds its offset", ClientChecks::timestampLookup);
    checks.add("transactions", "a commit shows on every partition", ClientChecks::commit);
    checks.add("transactions", "read_committed never sees an open or aborted transaction", ClientChecks::abort);
    checks.add("transactions", "a successor fences the old producer", ClientChecks::fencing);
    checks.runAndExit(Cluster.CLIENT_VERSION, 4);
  }

  private static Map<String, ?> classic(Class<?> assignor) {
    return Map.of(
        "group.protocol", "classic", "partition.assignment.strategy", assignor.getName(), "heartbeat.interval.ms", 500);
  }

  private static List<ProducerRecord<String, String>> oneEach(String topic, List<Integer> partitions, String value) {
    return partitions.stream().map(p -> new ProducerRecord<String, String>(topic, p, null, value)).toList();
  }

  private static void numbering() throws Exception {
    String topic = cluster.createTopic(2);
    var records = IntStream.range(0, 200).mapToObj(i -> new ProducerRecord<>(topic, i % 2, "key", "v" + i)).toList();
    Checks.expect(cluster.produce(records), LongStream.range(0, 200).map(i -> i / 2).boxed().toList());
    var expected = IntStream.range(0, 200).mapToObj(i -> i % 2 + "@" + i / 2 + "=v" + i).sorted().toList();
    Checks.expect(Cluster.positions(cluster.read(topic, 200)), expected);
  }

  private static void oversized() throws Exception {
    String topic = cluster.createTopic(1);
    try (var producer = cluster.producer(Map.of("max.request.size", 4_000_000))) {
      var large = Cluster.records(topic, "x".repeat(2_000_000));
      Checks.expectFailure(RecordTooLargeException.class, () -> Cluster.send(producer, large));
      Checks.expect(Cluster.send(producer, Cluster.records(topic, "small")), List.of(0L));
    }
  }

  private static void fields() throws Exception {
    String topic = cluster.createTopic(1);
    long nowMs = System.currentTimeMillis();
    List<ProducerRecord<String, String>> records = List.of(
        new ProducerRecord<>(topic, 0, nowMs - 5, "ключ", ""),
        new ProducerRecord<>(topic, 0, nowMs - 9, "tombstone", (String) null),
        new ProducerRecord<>(topic, 0, nowMs, null, "x".repeat(500_000)));
    records.get(0).headers().add("trace", new byte[] {0, -1}).add("trace", null);
    cluster.produce(records);
    var received = cluster.read(topic, 3).stream()
        .map(r -> new ProducerRecord<>(r.topic(), r.partition(), r.timestamp(), r.key(), r.value(), r.headers()));
    Checks.expect(received.toList(), records);
  }

  private static void timestampLookup() throws Exception {
    String topic = cluster.createTopic(1);
    long startMs = System.currentTimeMillis() - 60_000;
    cluster.produce(
        IntStream.range(0, 5).mapToObj(i -> new ProducerRecord<>(topic, 0, startMs + 1000 * i, "k", "v")).toList());
    var partition = new TopicPartition(topic, 0);
    try (var member = new Member(cluster, topic, Checks.unique("group"), Map.of())) {
      List<Long> offsets = new ArrayList<>();
      for (int deltaMs : List.of(0, 1500, 4000, 4001)) {
        var found = member.consumer.offsetsForTimes(Map.of(partition, startMs + deltaMs)).get(partition);
        offsets.add(found == null ? null : found.offset());
      }
      Checks.expect(offsets, Arrays.asList(0L, 2L, 4L, null));
    }
  }

  private static void codec(String codec) throws Exception {
    String topic = cluster.createTopic(1);
    String[] values = IntStream.range(0, 100).mapToObj(i -> (i + " ").repeat(1000)).toArray(String[]::new);
    try (var producer = cluster.producer(Map.of("compression.type", codec))) {
      Cluster.send(producer, Cluster.records(topic, values));
    }
    Checks.expect(Cluster.values(cluster.read(topic, 100)), List.of(values));
  }

  private static void rebalance(Map<String, ?> mode) throws Exception {
    String topic = cluster.createTopic(4);
    String group = Checks.unique("group");
    try (var first = new Member(cluster, topic, group, mode)) {
      Checks.eventually(first::partitions, FOUR_PARTITIONS);
      try (var second = new Member(cluster, topic, group, mode)) {
        Checks.eventually(() -> List.of(first.partitions().size(), second.partitions().size()), List.of(2, 2));
        var owned = Stream.concat(first.partitions().stream(), second.partitions().stream());
        Checks.expect(owned.sorted().toList(), FOUR_PARTITIONS);
        cluster.produce(oneEach(topic, FOUR_PARTITIONS, "shared"));
        for (var member : List.of(first, second)) {
          var expected = member.partitions().stream().map(partition -> partition + "@0=shared").toList();
          Checks.expect(Cluster.positions(member.take(2)), expected);
          member.consumer.commitSync();
        }
      }
      Checks.eventually(first::partitions, FOUR_PARTITIONS);
      cluster.produce(oneEach(topic, FOUR_PARTITIONS, "alone"));
      Checks.expect(Cluster.positions(first.take(4)), List.of("0@1=alone", "1@1=alone", "2@1=alone", "3@1=alone"));
    }
  }

  private static void resume(Map<String, ?> mode) throws Exception {
    String topic = cluster.createTopic(1);
    String group = Checks.unique("group");
    cluster.produce(Cluster.records(topic, "a", "b"));
    try (var member = new Member(cluster, topic, group, mode)) {
      Checks.expect(Cluster.values(member.take(2)), List.of("a", "b"));
      member.consumer.commitSync();
      cluster.produce(Cluster.records(topic, "uncommitted"));
      Checks.expect(Cluster.values(member.take(1)), List.of("uncommitted"));
    }
    try (var member = new Member(cluster, topic, group, mode)) {
      Checks.expect(Cluster.positions(member.take(1)), List.of("0@2=uncommitted"));
    }
  }

  private static void commit() throws Exception {
    String topic = cluster.createTopic(2);
    try (var producer = cluster.transactionalProducer(Checks.unique("txn"))) {
      for (String value : List.of("first", "second")) {
        producer.beginTransaction();
        Cluster.send(producer, oneEach(topic, List.of(0, 1), value));
        producer.commitTransaction();
      }
    }
    // A marker takes offset 1.
    var expected = List.of("0@0=first", "0@2=second", "1@0=first", "1@2=second");
    Checks.expect(Cluster.positions(cluster.read(topic, 4)), expected);
  }

  private static void abort() throws Exception {
    String topic = cluster.createTopic(1);
    cluster.produce(Cluster.records(topic, "before"));
    try (var producer = cluster.transactionalProducer(Checks.unique("txn"));
        var eager = new Member(cluster, topic, Checks.unique("group"), Map.of("isolation.level", "read_uncommitted"));
        var careful = new Member(cluster, topic, Checks.unique("group"), Map.of())) {
      producer.beginTransaction();
      Cluster.send(producer, Cluster.records(topic, "inside"));
      cluster.produce(Cluster.records(topic, "after"));
      Checks.expect(Cluster.values(eager.take(3)), List.of("before", "inside", "after"));
      Checks.expect(Cluster.values(careful.take(1)), List.of("before"));
      var partition = new TopicPartition(topic, 0);
      Checks.expect(careful.consumer.endOffsets(List.of(partition)), Map.of(partition, 1L));
      producer.abortTransaction();
      Checks.expect(Cluster.values(careful.take(1)), List.of("after"));
    }
  }

  private static void fencing() throws Exception {
    String topic = cluster.createTopic(1);
    String id = Checks.unique("txn");
    try (var old = cluster.transactionalProducer(id)) {
      old.beginTransaction();
      Cluster.send(old, Cluster.records(topic, "old"));
      try (var successor = cluster.transactionalProducer(id)) {
        Checks.expectFailure(ProducerFencedException.class, old::commitTransaction);
        successor.beginTransaction();
        Cluster.send(successor, Cluster.records(topic, "new"));
        successor.commitTransaction();
      }
    }
    Checks.expect(Cluster.values(cluster.read(topic, 1)), List.of("new"));
  }

  private static void offsetsInTransaction(Map<String, ?> mode) throws Exception {
    String source = cluster.createTopic(1);
    String sink = cluster.createTopic(1);
    String group = Checks.unique("group");
    cluster.produce(Cluster.records(source, "a", "b"));
    try (var producer = cluster.transactionalProducer(Checks.unique("txn"))) {
      for (Runnable end : List.<Runnable>of(producer::abortTransaction, producer::commitTransaction)) {
        try (var member = new Member(cluster, source, group, mode)) {
          Checks.expect(Cluster.values(member.take(2)), List.of("a", "b"));
          producer.beginTransaction();
          Cluster.send(producer, Cluster.records(sink, "A", "B"));
          var offsets = Map.of(new TopicPartition(source, 0), new OffsetAndMetadata(2));
          producer.sendOffsetsToTransaction(offsets, member.consumer.groupMetadata());
          end.run();
        }
      }
    }
    cluster.produce(Cluster.records(source, "c"));
    try (var member = new Member(cluster, source, group, mode)) {
      Checks.expect(Cluster.values(member.take(1)), List.of("c"));
    }
    Checks.expect(Cluster.positions(cluster.read(sink, 2)), List.of("0@3=A", "0@4=B"));
  }
}
