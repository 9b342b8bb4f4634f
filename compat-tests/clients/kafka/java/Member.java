import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** A member of a group. It polls whenever it is asked something, so one thread can drive several. */
final class Member implements AutoCloseable {
  final KafkaConsumer<String, String> consumer;
  private final List<ConsumerRecord<String, String>> received = new ArrayList<>();

  Member(Cluster cluster, String topic, String group, Map<String, ?> settings) {
    var config = cluster.config(Map.of(
        "group.id", group,
        "auto.offset.reset", "earliest",
        "enable.auto.commit", false,
        "isolation.level", "read_committed",
        "fetch.max.wait.ms", 100));
    config.putAll(settings);
    consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
    consumer.subscribe(List.of(topic));
  }

  /** Waits for `count` records, and returns all that have come, so that a surplus shows. */
  List<ConsumerRecord<String, String>> take(int count) throws Exception {
    Checks.eventually(() -> Math.min(poll(), count), count);
    var records = List.copyOf(received);
    received.clear();
    return records;
  }

  List<Integer> partitions() {
    poll();
    return consumer.assignment().stream().map(TopicPartition::partition).sorted().toList();
  }

  private int poll() {
    consumer.poll(Duration.ofMillis(50)).forEach(received::add);
    return received.size();
  }

  @Override
  public void close() {
    consumer.close();
  }
}
