import static org.apache.pulsar.client.api.SubscriptionType.*;

import java.util.ArrayList;
import java.util.List;
import org.apache.pulsar.client.api.*;

record AckChecks(Broker broker) {
  void addTo(Checks checks) {
    checks.add("acks", "individual", () -> leaves(1, false, true, List.of(0, 2, 5), List.of("1", "3", "4", "6", "7")));
    checks.add("acks", "cumulative", () -> leaves(1, true, true, List.of(4), Broker.numbers(5, 8)));
    checks.add("acks", "by batch index", () -> leaves(4, false, true, List.of(0, 2, 5), List.of("1", "3", "4", "6", "7")));
    checks.add("acks", "cumulative by batch index", () -> leaves(4, true, true, List.of(5), Broker.numbers(6, 8)));
    checks.add("acks", "by whole batch", () -> leaves(4, false, false, List.of(0, 1, 2, 3, 5), Broker.numbers(4, 8)));
    checks.add("acks", "cumulative by whole batch", () -> leaves(4, true, false, List.of(5), Broker.numbers(4, 8)));
    checks.add("acks", "a rewind starts at the first unacknowledged message", this::rewind);
    checks.add("acks", "negative acks are counted, up to the dead-letter topic", this::deadLetter);
  }

  /** Acknowledges some of eight messages, and looks at what the next consumer gets. */
  void leaves(int batchSize, boolean cumulative, boolean byIndex, List<Integer> acked, List<String> left) throws Exception {
    String topic = Checks.unique("acks");
    Broker.send(batchSize == 1 ? broker.unbatched(topic) : broker.batched(topic, batchSize), 0, 8);
    var builder = broker.consumer(topic, Exclusive).enableBatchIndexAcknowledgment(byIndex).isAckReceiptEnabled(true);
    try (var consumer = builder.subscribe()) {
      var messages = Broker.take(consumer, 8);
      for (int index : acked) {
        if (cumulative) consumer.acknowledgeCumulative(messages.get(index));
        else consumer.acknowledge(messages.get(index));
      }
    }
    try (var consumer = builder.subscribe()) {
      var messages = Broker.take(consumer, left.size());
      Checks.expect(Broker.values(messages), left);
      for (var message : messages) consumer.acknowledge(message);
    }
    Broker.send(broker.unbatched(topic), 8, 9);
    try (var consumer = builder.subscribe()) {
      Checks.expect(Broker.next(consumer).getValue(), "8");
    }
  }

  void rewind() throws Exception {
    String topic = Checks.unique("rewind");
    Broker.send(broker.batched(topic, 4), 0, 400);
    try (var consumer = broker.consumer(topic, Failover).isAckReceiptEnabled(true).receiverQueueSize(20).subscribe()) {
      consumer.acknowledgeCumulative(Broker.take(consumer, 10).get(5));
      consumer.redeliverUnacknowledgedMessages();
      Checks.expect(Broker.values(Broker.take(consumer, 394)), Broker.numbers(6, 400));
    }
  }

  void deadLetter() throws Exception {
    String topic = Checks.unique("poison");
    var policy = DeadLetterPolicy.builder().maxRedeliverCount(2).deadLetterTopic(topic + "-dead")
        .initialSubscriptionName("checks").build();
    Broker.send(broker.batched(topic, 3), 0, 3);
    try (var consumer = broker.consumer(topic, Shared).deadLetterPolicy(policy).subscribe()) {
      List<Integer> counts = new ArrayList<>();
      while (counts.size() < 3) {
        var message = Broker.next(consumer);
        if (message.getValue().equals("1")) {
          counts.add(message.getRedeliveryCount());
          consumer.negativeAcknowledge(message);
        } else {
          consumer.acknowledge(message);
        }
      }
      Checks.expect(counts, List.of(0, 1, 2));
      Checks.eventually(() -> Broker.readAll(broker.reader(topic + "-dead", MessageId.earliest)), List.of("1"));
      // It starts at the end, so only the policy's initial subscription can have kept the message for it.
      try (var dead = broker.consumer(topic + "-dead", Shared)
          .subscriptionInitialPosition(SubscriptionInitialPosition.Latest).subscribe()) {
        Checks.expect(Broker.next(dead).getValue(), "1");
      }
    }
  }
}
