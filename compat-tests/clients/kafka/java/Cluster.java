import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.AppInfoParser;

/** Makes clients for the broker under test. */
final class Cluster {
  static final String CLIENT_VERSION = AppInfoParser.getVersion();

  final String brokers;
  final Admin admin;

  Cluster(String brokers) {
    this.brokers = brokers;
    this.admin = Admin.create(config(Map.of()));
  }

  Map<String, Object> config(Map<String, ?> settings) {
    Map<String, Object> config = new HashMap<>(settings);
    config.put("bootstrap.servers", brokers);
    return config;
  }

  String createTopic(int partitions) throws Exception {
    String name = Checks.unique("java");
    admin.createTopics(List.of(new NewTopic(name, partitions, (short) 1))).all().get();
    awaitTopic(name);
    return name;
  }

  /** Kafka's broker learns of a topic a moment after its controller has answered. */
  void awaitTopic(String name) throws Exception {
    Checks.eventually(() -> admin.listTopics().names().get().contains(name), true);
  }

  KafkaProducer<String, String> producer(Map<String, ?> settings) {
    return new KafkaProducer<>(config(settings), new StringSerializer(), new StringSerializer());
  }

  KafkaProducer<String, String> transactionalProducer(String id) {
    var producer = producer(Map.of("transactional.id", id));
    producer.initTransactions();
    return producer;
  }

  List<Long> produce(List<ProducerRecord<String, String>> records) throws Exception {
    try (var producer = producer(Map.of())) {
      return send(producer, records);
    }
  }

  /** Reads committed records from the start, in a group of its own. */
  List<ConsumerRecord<String, String>> read(String topic, int count) throws Exception {
    try (var member = new Member(this, topic, Checks.unique("group"), Map.of())) {
      return member.take(count);
    }
  }

  /** Returns the acknowledged offsets. */
  static List<Long> send(KafkaProducer<String, String> producer, List<ProducerRecord<String, String>> records)
      throws Exception {
    List<Long> offsets = new ArrayList<>();
    for (var sent : records.stream().map(producer::send).toList()) offsets.add(sent.get().offset());
    return offsets;
  }

  /** Records for partition 0. */
  static List<ProducerRecord<String, String>> records(String topic, String... values) {
    return Stream.of(values).map(value -> new ProducerRecord<String, String>(topic, 0, null, value)).toList();
  }

  static List<String> values(List<ConsumerRecord<String, String>> records) {
    return records.stream().map(ConsumerRecord::value).toList();
  }

  /** Each record as `partition@offset=value`, sorted as text. */
  static List<String> positions(List<ConsumerRecord<String, String>> records) {
    return records.stream().map(r -> r.partition() + "@" + r.offset() + "=" + r.value()).sorted().toList();
  }
}
