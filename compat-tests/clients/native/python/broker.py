"""One client, and the steps that most checks share."""

import logging
import queue

import pulsar
from harness import eventually, expect

WAIT_S = 15


class Broker:
    def __init__(self, url):
        self.client = pulsar.Client(url, operation_timeout_seconds=WAIT_S, logger=logging.getLogger("pulsar"))

    def subscribe(self, topic, kind=pulsar.ConsumerType.Exclusive, name="checks", **options):
        defaults = {"initial_position": pulsar.InitialPosition.Earliest, "negative_ack_redelivery_delay_ms": 100}
        return self.client.subscribe(topic, name, kind, **(defaults | options))

    def send(self, topic, start, end, batch=None, **options):
        """Sends the numbers with ten keys in turn, and returns the receipts in the order in which they came."""
        if batch:
            options |= {"batching_enabled": True, "batching_max_messages": batch, "batching_max_publish_delay_ms": 60_000}
        producer = self.client.create_producer(topic, **options)
        receipts = queue.Queue()

        def keep(result, receipt):
            receipts.put((result, pulsar.MessageId.deserialize(receipt.serialize())))

        for number in range(start, end):
            producer.send_async(str(number).encode(), keep, partition_key=f"key-{number % 10}")
        producer.flush()
        results = [receipts.get(timeout=WAIT_S) for _ in range(start, end)]
        producer.close()
        expect({result for result, _ in results}, {pulsar.Result.Ok})
        return [receipt for _, receipt in results]

    def read_all(self, topic, start=pulsar.MessageId.earliest, **options):
        reader = self.client.create_reader(topic, start, **options)
        found = rest(reader)
        reader.close()
        return found


def rest(reader):
    found = []
    while reader.has_message_available():
        found.append(int(reader.read_next(WAIT_S * 1000).data()))
    return found


def take(consumer, count):
    return [consumer.receive(WAIT_S * 1000) for _ in range(count)]


def numbers(messages):
    return [int(message.data()) for message in messages]


def share(consumers, count):
    """What each consumer got, once they have `count` between them."""
    shares = [[] for _ in consumers]

    def poll():
        for consumer, got in zip(consumers, shares):
            try:
                while True:
                    got.append(consumer.receive(1))
                    consumer.acknowledge(got[-1])
            except pulsar.Timeout:
                pass
        return sum(map(len, shares)) >= count

    eventually(poll, f"{count} messages")
    expect(sum(map(len, shares)), count)
    return shares


def expect_whole_keys_in_order(messages, total):
    for digit in {number % 10 for number in numbers(messages)}:
        expect([number for number in numbers(messages) if number % 10 == digit], list(range(digit, total, 10)))


def expect_failure(kind, action):
    try:
        action()
    except kind:
        return
    raise AssertionError(f"expected {kind.__name__}, but the call succeeded")
