import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.pulsar.client.api.*;

/** One client, and the steps that most checks share. */
final class Broker {
  static final int WAIT_SECONDS = 15;
  final String url;
  final PulsarClient client;

  Broker(String url) throws PulsarClientException {
    this.url = url;
    client = PulsarClient.builder().serviceUrl(url).operationTimeout(WAIT_SECONDS, TimeUnit.SECONDS).build();
  }

  ProducerBuilder<String> unbatched(String topic) {
    return client.newProducer(Schema.STRING).topic(topic).enableBatching(false);
  }

  /** A batch leaves when it is full or flushed, so that its size is known. */
  ProducerBuilder<String> batched(String topic, int size) {
    return client.newProducer(Schema.STRING).topic(topic)
        .batchingMaxMessages(size).batchingMaxPublishDelay(1, TimeUnit.HOURS);
  }

  ConsumerBuilder<String> consumer(String topic, SubscriptionType type) {
    return client.newConsumer(Schema.STRING).topic(topic).subscriptionName("checks").subscriptionType(type)
        .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest)
        .acknowledgmentGroupTime(0, TimeUnit.SECONDS).negativeAckRedeliveryDelay(50, TimeUnit.MILLISECONDS);
  }

  ReaderBuilder<String> reader(String topic, MessageId start) {
    return client.newReader(Schema.STRING).topic(topic).startMessageId(start);
  }

  static List<String> numbers(int from, int to) {
    return IntStream.range(from, to).mapToObj(String::valueOf).toList();
  }

  /** Sends the numbers from `from` to before `to`, with ten keys in turn. */
  static List<MessageId> send(ProducerBuilder<String> builder, int from, int to) throws Exception {
    try (Producer<String> producer = builder.create()) {
      List<CompletableFuture<MessageId>> receipts = new ArrayList<>();
      for (int n = from; n < to; n++) receipts.add(producer.newMessage().key("key-" + n % 10).value("" + n).sendAsync());
      producer.flush();
      return receipts.stream().map(CompletableFuture::join).toList();
    }
  }

  static <T> Message<T> next(Consumer<T> consumer) throws Exception {
    Message<T> message = consumer.receive(WAIT_SECONDS, TimeUnit.SECONDS);
    if (message == null) throw new AssertionError("no message came");
    return message;
  }

  static List<Message<String>> take(Consumer<String> consumer, int count) throws Exception {
    List<Message<String>> messages = new ArrayList<>();
    while (messages.size() < count) messages.add(next(consumer));
    return messages;
  }

  /** What each consumer got, once they have `count` between them. */
  static List<List<Message<String>>> share(List<Consumer<String>> consumers, int count) throws Exception {
    List<List<Message<String>>> shares = new ArrayList<>();
    consumers.forEach(consumer -> shares.add(new ArrayList<>()));
    Checks.eventually(() -> {
      for (int index = 0; index < consumers.size(); index++) {
        Consumer<String> consumer = consumers.get(index);
        for (Message<String> message; (message = consumer.receive(1, TimeUnit.MILLISECONDS)) != null; ) {
          shares.get(index).add(message);
          consumer.acknowledge(message);
        }
      }
      return shares.stream().mapToInt(List::size).sum();
    }, count);
    return shares;
  }

  static List<String> values(List<Message<String>> messages) {
    return messages.stream().map(Message::getValue).toList();
  }

  static List<String> sorted(List<List<Message<String>>> shares) {
    return shares.stream().flatMap(List::stream).map(message -> Integer.valueOf(message.getValue()))
        .sorted().map(String::valueOf).toList();
  }

  static List<String> readAll(ReaderBuilder<String> builder) throws Exception {
    try (Reader<String> reader = builder.create()) {
      return rest(reader);
    }
  }

  static List<String> rest(Reader<String> reader) throws Exception {
    List<String> values = new ArrayList<>();
    while (reader.hasMessageAvailable()) values.add(reader.readNext(WAIT_SECONDS, TimeUnit.SECONDS).getValue());
    return values;
  }
}
