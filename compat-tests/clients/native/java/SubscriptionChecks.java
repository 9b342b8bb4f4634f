import static org.apache.pulsar.client.api.SubscriptionType.*;

import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.apache.pulsar.client.api.*;
import org.apache.pulsar.common.util.Murmur3_32Hash;

record SubscriptionChecks(Broker broker) {
  void addTo(Checks checks) {
    checks.add("subscriptions", "Exclusive admits one consumer", this::exclusive);
    checks.add("subscriptions", "Failover hands over what is unacknowledged", this::failover);
    checks.add("subscriptions", "Shared spreads messages within the best priority level", this::shared);
    checks.add("subscriptions", "Key_Shared splits batches by key", this::keyShared);
    checks.add("subscriptions", "Key_Shared honours sticky ranges", this::sticky);
    checks.add("subscriptions", "a consumer without a queue reads batches", this::zeroQueue);
    checks.add("subscriptions", "unsubscribing forgets the position", this::unsubscribe);
    checks.add("subscriptions", "a delayed message lets others pass", this::delay);
    checks.add("topics", "a partitioned topic keeps each key in order", this::partitioned);
    checks.add("topics", "a pattern finds old and new topics", this::pattern);
  }

  void exclusive() throws Exception {
    String topic = Checks.unique("exclusive");
    try (var consumer = broker.consumer(topic, Exclusive).subscribe()) {
      Checks.expectFailure(PulsarClientException.ConsumerBusyException.class, broker.consumer(topic, Exclusive)::subscribe);
      Broker.send(broker.unbatched(topic), 0, 5);
      Checks.expect(Broker.values(Broker.take(consumer, 5)), Broker.numbers(0, 5));
    }
  }

  void failover() throws Exception {
    String topic = Checks.unique("failover");
    Map<String, Boolean> active = new ConcurrentHashMap<>();
    var builder = broker.consumer(topic, Failover).consumerEventListener(new ConsumerEventListener() {
      public void becameActive(Consumer<?> consumer, int partition) {
        active.put(consumer.getConsumerName(), true);
      }

      public void becameInactive(Consumer<?> consumer, int partition) {
        active.put(consumer.getConsumerName(), false);
      }
    });
    try (var standby = builder.clone().consumerName("a").priorityLevel(1).subscribe()) {
      try (var preferred = builder.clone().consumerName("b").subscribe()) {
        Checks.eventually(() -> active, Map.of("a", false, "b", true));
        Broker.send(broker.unbatched(topic), 0, 10);
        preferred.acknowledgeCumulative(Broker.take(preferred, 10).get(3));
      }
      Checks.expect(Broker.values(Broker.take(standby, 6)), Broker.numbers(4, 10));
      Checks.eventually(() -> active.get("a"), true);
    }
  }

  void shared() throws Exception {
    String topic = Checks.unique("shared");
    try (var first = broker.consumer(topic, Shared).subscribe();
        var second = broker.consumer(topic, Shared).subscribe();
        var reserve = broker.consumer(topic, Shared).priorityLevel(1).subscribe()) {
      Broker.send(broker.batched(topic, 5), 0, 100);
      var shares = Broker.share(List.of(first, second, reserve), 100);
      Checks.expect(shares.stream().map(List::size).toList(), List.of(50, 50, 0));
      Checks.expect(Broker.sorted(shares), Broker.numbers(0, 100));
    }
  }

  void keyShared() throws Exception {
    String topic = Checks.unique("keys");
    try (var first = broker.consumer(topic, Key_Shared).consumerName("first").subscribe();
        var second = broker.consumer(topic, Key_Shared).consumerName("second").subscribe()) {
      Broker.send(broker.batched(topic, 25), 0, 200);
      var shares = Broker.share(List.of(first, second), 200);
      Checks.expect(Broker.sorted(shares), Broker.numbers(0, 200));
      for (var share : shares) {
        Checks.expect(share.isEmpty(), false);
        expectWholeKeysInOrder(share, 20);
      }
    }
  }

  void sticky() throws Exception {
    String topic = Checks.unique("sticky");
    try (var low = stickyTo(topic, 0, 32767).subscribe(); var high = stickyTo(topic, 32768, 65535).subscribe()) {
      Checks.expectFailure(PulsarClientException.ConsumerAssignException.class, stickyTo(topic, 5, 6)::subscribe);
      Broker.send(broker.unbatched(topic), 0, 50);
      var shares = Broker.share(List.of(low, high), 50);
      for (int half = 0; half < 2; half++) {
        for (var message : shares.get(half)) {
          Checks.expect(Murmur3_32Hash.getInstance().makeHash(message.getKeyBytes()) % 65536 / 32768, half);
        }
      }
    }
  }

  void zeroQueue() throws Exception {
    String topic = Checks.unique("unqueued");
    Broker.send(broker.batched(topic, 3), 0, 6);
    try (var consumer = broker.consumer(topic, Shared).receiverQueueSize(0).subscribe()) {
      for (String expected : Broker.numbers(0, 6)) {
        Checks.expect(consumer.receiveAsync().get(Broker.WAIT_SECONDS, TimeUnit.SECONDS).getValue(), expected);
      }
    }
  }

  void unsubscribe() throws Exception {
    String topic = Checks.unique("unsubscribe");
    Broker.send(broker.unbatched(topic), 0, 2);
    var consumer = broker.consumer(topic, Shared).subscribe();
    consumer.acknowledge(Broker.next(consumer));
    try (var other = broker.consumer(topic, Shared).subscribe()) {
      Checks.expectFailure(PulsarClientException.class, consumer::unsubscribe);
    }
    consumer.unsubscribe();
    try (var fresh = broker.consumer(topic, Shared).subscribe()) {
      Checks.expect(Broker.next(fresh).getValue(), "0");
    }
  }

  void delay() throws Exception {
    String topic = Checks.unique("delay");
    try (var consumer = broker.consumer(topic, Shared).subscribe(); var producer = broker.unbatched(topic).create()) {
      long dueMs = System.currentTimeMillis() + 1500;
      producer.newMessage().value("never").deliverAfter(1, TimeUnit.DAYS).sendAsync();
      producer.newMessage().value("now").sendAsync();
      producer.newMessage().value("later").deliverAt(dueMs).sendAsync();
      Checks.expect(Broker.values(Broker.take(consumer, 2)), List.of("now", "later"));
      Checks.expect(System.currentTimeMillis() >= dueMs, true);
    }
  }

  void partitioned() throws Exception {
    Broker broker = new Broker(System.getenv("PARTITIONED_URL"));
    String topic = Checks.unique("partitioned");
    Checks.expect(broker.client.getPartitionsForTopic(topic, true).get().size(), 3);
    var builder = broker.consumer(topic, Failover);
    try (var first = builder.clone().consumerName("a").subscribe(); var second = builder.clone().consumerName("b").subscribe()) {
      Broker.send(broker.batched(topic, 7), 0, 200);
      var shares = Broker.share(List.of(first, second), 200);
      for (var share : shares) expectWholeKeysInOrder(share, 20);
      Checks.expect(shares.get(1).stream().map(Message::getTopicName).collect(Collectors.toSet()),
          Set.of("persistent://public/default/" + topic + "-partition-1"));
    }
  }

  void pattern() throws Exception {
    String prefix = Checks.unique("pattern");
    Broker.send(broker.unbatched(prefix + "-old"), 0, 1);
    Broker.send(broker.unbatched("not-" + prefix), 9, 10);
    try (var consumer = broker.client.newConsumer(Schema.STRING).subscriptionName("s")
        .topicsPattern("persistent://public/default/" + prefix + "-.*").patternAutoDiscoveryPeriod(1, TimeUnit.SECONDS)
        .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest).subscribe()) {
      Checks.expect(Broker.next(consumer).getValue(), "0");
      Broker.send(broker.unbatched(prefix + "-new"), 1, 2);
      Checks.expect(Broker.next(consumer).getValue(), "1");
    }
  }

  private ConsumerBuilder<String> stickyTo(String topic, int start, int end) {
    return broker.consumer(topic, Key_Shared).keySharedPolicy(KeySharedPolicy.stickyHashRange().ranges(Range.of(start, end)));
  }

  private static void expectWholeKeysInOrder(List<Message<String>> share, int perKey) {
    for (var ofKey : share.stream().collect(Collectors.groupingBy(Message::getKey)).values()) {
      Checks.expect(ofKey.size(), perKey);
      Checks.expect(Broker.values(ofKey), Broker.sorted(List.of(ofKey)));
    }
  }
}
