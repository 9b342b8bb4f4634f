import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.*;

record ReaderChecks(Broker broker) {
  void addTo(Checks checks) {
    checks.add("readers", "start at either end, or inside a batch", this::starts);
    checks.add("readers", "the last message id is the last receipt", this::lastId);
    checks.add("readers", "a consumer seeks by id", this::seekById);
    checks.add("readers", "a reader seeks by time", this::seekByTime);
    checks.add("readers", "a table view holds each key's last value", this::tableView);
  }

  void starts() throws Exception {
    String topic = Checks.unique("reader");
    Checks.expect(Broker.readAll(broker.reader(topic, MessageId.earliest)), List.of());
    List<MessageId> ids = Broker.send(broker.batched(topic, 4), 0, 12);
    Checks.expect(Broker.readAll(broker.reader(topic, MessageId.earliest)), Broker.numbers(0, 12));
    Checks.expect(Broker.readAll(broker.reader(topic, MessageId.earliest).receiverQueueSize(1)), Broker.numbers(0, 12));
    Checks.expect(Broker.readAll(broker.reader(topic, ids.get(5))), Broker.numbers(6, 12));
    Checks.expect(Broker.readAll(broker.reader(topic, ids.get(5)).receiverQueueSize(1)), Broker.numbers(6, 12));
    Checks.expect(Broker.readAll(broker.reader(topic, ids.get(5)).startMessageIdInclusive()), Broker.numbers(5, 12));
    Checks.expect(Broker.readAll(broker.reader(topic, MessageId.latest)), List.of());
    Checks.expect(Broker.readAll(broker.reader(topic, MessageId.latest).startMessageIdInclusive()), List.of("11"));
  }

  void lastId() throws Exception {
    String topic = Checks.unique("last");
    List<MessageId> ids = Broker.send(broker.batched(topic, 4), 0, 7);
    try (var consumer = broker.consumer(topic, SubscriptionType.Exclusive).subscribe()) {
      Checks.expect(consumer.getLastMessageIds().get(0).compareTo(ids.get(6)), 0);
    }
  }

  void seekById() throws Exception {
    String topic = Checks.unique("seek");
    List<MessageId> ids = Broker.send(broker.batched(topic, 4), 0, 12);
    try (var consumer = broker.consumer(topic, SubscriptionType.Exclusive).startMessageIdInclusive().subscribe()) {
      consumer.acknowledgeCumulative(Broker.take(consumer, 12).get(11));
      consumer.seek(ids.get(6));
      Checks.expect(Broker.values(Broker.take(consumer, 6)), Broker.numbers(6, 12));
      consumer.seek(MessageId.earliest);
      Checks.expect(Broker.values(Broker.take(consumer, 12)), Broker.numbers(0, 12));
    }
  }

  void seekByTime() throws Exception {
    String topic = Checks.unique("time");
    Broker.send(broker.unbatched(topic), 0, 3);
    long betweenMs = System.currentTimeMillis() + 1;
    Checks.eventually(() -> System.currentTimeMillis() > betweenMs, true);
    Broker.send(broker.unbatched(topic), 3, 6);
    try (var reader = broker.reader(topic, MessageId.earliest).create()) {
      reader.seek(betweenMs);
      Checks.expect(Broker.rest(reader), Broker.numbers(3, 6));
      reader.seek(betweenMs + TimeUnit.DAYS.toMillis(1));
      Checks.expect(reader.hasMessageAvailable(), false);
    }
  }

  void tableView() throws Exception {
    // Given a short name, the client takes the topic for a non-persistent one and does not wait for its contents.
    String topic = Checks.unique("persistent://public/default/table");
    Broker.send(broker.batched(topic, 7), 0, 30);
    try (var table = broker.client.newTableViewBuilder(Schema.STRING).topic(topic).create()) {
      Checks.expect(table.values().stream().sorted().toList(), Broker.numbers(20, 30));
    }
  }
}
