import java.security.KeyPairGenerator;
import java.util.*;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.*;
import org.apache.pulsar.client.api.schema.GenericRecord;

record ProducerChecks(Broker broker) {
  public static class Order {
    public String item;
  }

  public static class CountedOrder {
    public String item;
    public Integer count;
  }

  void addTo(Checks checks) {
    checks.add("produce", "every field of a message comes back", this::fields);
    checks.add("produce", "batched messages have the ids of their receipts", this::batching);
    for (CompressionType codec : EnumSet.complementOf(EnumSet.of(CompressionType.NONE))) {
      checks.add("produce", codec + " compression", () -> compression(codec));
    }
    checks.add("produce", "a message that inflates beyond a frame comes back", this::inflated);
    checks.add("produce", "the chunks of a message reach one consumer", this::chunking);
    checks.add("produce", "a repeated sequence id is stored once", this::deduplication);
    checks.add("schemas", "each message is read with the version that wrote it", this::schemas);
    checks.add("refusals", "transactions", this::transactions);
    checks.add("refusals", "encryption", this::encryption);
  }

  void fields() throws Exception {
    String topic = Checks.unique("fields");
    try (var consumer = broker.consumer(topic, SubscriptionType.Exclusive).subscribe();
        var producer = broker.unbatched(topic).producerName("writer").create()) {
      MessageId id = producer.newMessage().key("k").orderingKey(new byte[] {0, -1}).property("p", "é")
          .eventTime(1234).sequenceId(7).value("v").send();
      producer.newMessage().sequenceId(8).keyBytes(new byte[] {-2}).value(null).send();
      Message<String> full = Broker.next(consumer);
      Checks.expect(
          List.of(full.getMessageId(), full.getKey(), full.getProperties(), full.getEventTime(), full.getSequenceId(),
              full.getProducerName(), full.getValue(), Arrays.toString(full.getOrderingKey())),
          List.of(id, "k", Map.of("p", "é"), 1234L, 7L, "writer", "v", "[0, -1]"));
      Message<String> tombstone = Broker.next(consumer);
      Checks.expect(tombstone.getValue(), null);
      Checks.expect(Arrays.toString(tombstone.getKeyBytes()), "[-2]");
    }
  }

  void batching() throws Exception {
    String topic = Checks.unique("batching");
    List<MessageId> receipts = Broker.send(broker.batched(topic, 10), 0, 200);
    try (var consumer = broker.consumer(topic, SubscriptionType.Exclusive).receiverQueueSize(4).subscribe()) {
      var messages = Broker.take(consumer, 200);
      Checks.expect(Broker.values(messages), Broker.numbers(0, 200));
      Checks.expect(messages.stream().map(Message::getMessageId).toList(), receipts);
    }
  }

  void compression(CompressionType codec) throws Exception {
    String topic = Checks.unique("codec");
    Broker.send(broker.batched(topic, 50).compressionType(codec).compressionMinMsgBodySize(0), 0, 100);
    Broker.send(broker.unbatched(topic).compressionType(codec).compressionMinMsgBodySize(0), 100, 103);
    Checks.expect(Broker.readAll(broker.reader(topic, MessageId.earliest)), Broker.numbers(0, 103));
  }

  void inflated() throws Exception {
    String topic = Checks.unique("inflated");
    String large = "0123456789".repeat(1_200_000);
    var builder = broker.consumer(topic, SubscriptionType.Shared);
    try (var consumer = builder.subscribe();
        var producer = broker.unbatched(topic).compressionType(CompressionType.LZ4).create()) {
      producer.send(large);
      consumer.negativeAcknowledge(Broker.next(consumer));
      Message<String> again = Broker.next(consumer);
      Checks.expect(again.getValue(), large);
      consumer.acknowledge(again);
    }
    Broker.send(broker.unbatched(topic), 1, 2);
    try (var consumer = builder.subscribe()) {
      Checks.expect(Broker.next(consumer).getValue(), "1");
    }
  }

  void chunking() throws Exception {
    String topic = Checks.unique("chunks");
    String large = "0123456789".repeat(600_000);
    try (var first = broker.consumer(topic, SubscriptionType.Shared).subscribe();
        var second = broker.consumer(topic, SubscriptionType.Shared).subscribe();
        var producer = broker.unbatched(topic).enableChunking(true).create()) {
      producer.send(large);
      producer.send(large);
      for (var share : Broker.share(List.of(first, second), 2)) {
        for (String value : Broker.values(share)) Checks.expect(value, large);
      }
    }
  }

  void deduplication() throws Exception {
    String topic = Checks.unique("dedup");
    for (int from : List.of(0, 3)) {
      try (var producer = broker.unbatched(topic).producerName("once").property("deduplication", "true")
          .sendTimeout(0, TimeUnit.SECONDS).create()) {
        Checks.expect(producer.getLastSequenceId(), from == 0 ? -1L : 4L);
        for (int n = from; n < from + 5; n++) producer.newMessage().sequenceId(n).value("" + n).send();
      }
    }
    Checks.expect(Broker.readAll(broker.reader(topic, MessageId.earliest)), Broker.numbers(0, 8));
  }

  void schemas() throws Exception {
    String topic = Checks.unique("schemas");
    try (var older = broker.client.newProducer(Schema.AVRO(Order.class)).topic(topic).create();
        var newer = broker.client.newProducer(Schema.AVRO(CountedOrder.class)).topic(topic).create();
        var consumer = broker.client.newConsumer(Schema.AUTO_CONSUME()).topic(topic).subscriptionName("s").subscribe()) {
      Order order = new Order();
      order.item = "tea";
      older.send(order);
      CountedOrder counted = new CountedOrder();
      counted.count = 2;
      newer.send(counted);
      GenericRecord first = Broker.next(consumer).getValue();
      Checks.expect(List.of(first.getFields().size(), first.getField("item")), List.of(1, "tea"));
      Checks.expect(Broker.next(consumer).getValue().getField("count"), 2);
    }
  }

  void transactions() throws Exception {
    expectRefusal("transaction", () -> {
      try (var client = PulsarClient.builder().serviceUrl(broker.url).enableTransaction(true)
          .operationTimeout(Broker.WAIT_SECONDS, TimeUnit.SECONDS).build()) {
        client.newTransaction().build().get(Broker.WAIT_SECONDS, TimeUnit.SECONDS);
      }
    });
  }

  void encryption() throws Exception {
    byte[] key = KeyPairGenerator.getInstance("RSA").generateKeyPair().getPublic().getEncoded();
    String pem = "-----BEGIN PUBLIC KEY-----\n" + Base64.getMimeEncoder().encodeToString(key) + "\n-----END PUBLIC KEY-----\n";
    String keyUrl = "data:application/x-pem-file;base64," + Base64.getEncoder().encodeToString(pem.getBytes());
    expectRefusal("encrypt", () ->
        broker.unbatched(Checks.unique("secret")).addEncryptionKey("k").defaultCryptoKeyReader(keyUrl).create());
  }

  /** The broker's own reason must reach the application. A timeout is no refusal. */
  private static void expectRefusal(String subject, Checks.Body body) throws Exception {
    try {
      body.run();
    } catch (Exception error) {
      String reason = error.toString().toLowerCase();
      if (reason.contains(subject) && reason.contains("support")) return;
      throw error;
    }
    throw new AssertionError("the broker did not refuse");
  }
}
