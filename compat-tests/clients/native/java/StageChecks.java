import java.net.URI;
import java.net.http.*;
import java.util.*;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.*;

/** Checks that need what ../stage.ts arranges. */
final class StageChecks {
  private static final int RECONNECT_SECONDS = 4 * Broker.WAIT_SECONDS;
  private final Broker second = new Broker(System.getenv("PARTITIONED_URL"));

  StageChecks() throws PulsarClientException {}

  void addTo(Checks checks) {
    checks.add("with Kafka", "reads compressed batches", () -> readsKafka("kafka-compressed"));
    checks.add("with Kafka", "reads committed transactions only", () -> readsKafka("kafka-transactional"));
    checks.add("with Kafka", "reads a compacted topic", () -> readsKafka("kafka-compacted"));
    checks.add("with Kafka", "reads a record larger than a frame", this::readsLarge);
    checks.add("with Kafka", "is read by Kafka", this::readByKafka);
    checks.add("restarts", "a producer, a consumer and a reader go on after a stop and a kill", this::restarts);
  }

  static String stage(String action, String name) throws Exception {
    URI uri = URI.create(System.getenv("STAGE_URL") + "/" + action + "/" + name);
    var request = HttpRequest.newBuilder(uri).version(HttpClient.Version.HTTP_1_1).POST(HttpRequest.BodyPublishers.noBody());
    var answer = HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString());
    if (answer.statusCode() != 200) throw new AssertionError(answer.body());
    return answer.body();
  }

  void readsKafka(String topic) throws Exception {
    Checks.expect(Broker.readAll(second.reader(topic, MessageId.earliest)), Broker.numbers(0, 20));
    try (var consumer = second.consumer(topic, SubscriptionType.Shared).subscriptionName("java").subscribe()) {
      for (String number : Broker.numbers(0, 20)) {
        Message<String> message = Broker.next(consumer);
        Checks.expect(List.of(message.getKey(), message.getProperties()), List.of("key-" + number, Map.of("of", number)));
      }
    }
  }

  void readsLarge() throws Exception {
    try (var consumer = second.consumer("kafka-large", SubscriptionType.Exclusive).subscriptionName("java").subscribe()) {
      Checks.expect(Broker.values(Broker.take(consumer, 2)).stream().map(String::length).toList(), List.of(6 << 20, 5));
    }
  }

  void readByKafka() throws Exception {
    String topic = Checks.unique("to-kafka");
    try (var producer = second.batched(topic, 2).compressionType(CompressionType.LZ4).create()) {
      for (String value : List.of("a", "b")) producer.newMessage().key("k").property("of", value).value(value).sendAsync();
      producer.flush();
    }
    Checks.expect(stage("read-with-kafka", topic), "k=a:a,k=b:b");
  }

  void restarts() throws Exception {
    String topic = Checks.unique("restarts");
    Broker broker = new Broker(stage("start", topic));
    try (var consumer = broker.consumer(topic, SubscriptionType.Exclusive).subscribe();
        var reader = broker.reader(topic, MessageId.earliest).create();
        var producer = broker.batched(topic, 10).sendTimeout(0, TimeUnit.SECONDS).create()) {
      List<CompletableFuture<MessageId>> receipts = new ArrayList<>();
      Runnable send = () -> {
        for (String number : Broker.numbers(receipts.size(), receipts.size() + 100)) receipts.add(producer.sendAsync(number));
      };
      Set<String> consumed = new LinkedHashSet<>();
      List<String> read = new ArrayList<>();
      for (String ending : List.of("stop", "kill")) {
        send.run();
        advance(consumer, consumed, reader, read, receipts.size() - 48);
        send.run();
        stage(ending, topic);
        send.run();
        stage("start", topic);
      }
      advance(consumer, consumed, reader, read, 600);
      for (var receipt : receipts) receipt.get(Broker.WAIT_SECONDS, TimeUnit.SECONDS);
      read.addAll(Broker.rest(reader));
      Checks.expect(List.copyOf(consumed), Broker.numbers(0, 600));
      Checks.expect(read, Broker.numbers(0, 600));
    }
  }

  /** A consumer may get again what it acknowledged just before the end. A reader may not. */
  static void advance(Consumer<String> consumer, Set<String> consumed, Reader<String> reader, List<String> read, int count)
      throws Exception {
    while (consumed.size() < count) {
      Message<String> message = consumer.receive(RECONNECT_SECONDS, TimeUnit.SECONDS);
      consumed.add(message.getValue());
      consumer.acknowledgeCumulativeAsync(message);
    }
    while (read.size() < count) read.add(reader.readNext(RECONNECT_SECONDS, TimeUnit.SECONDS).getValue());
  }
}
