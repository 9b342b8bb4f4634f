import os
import re
import time
from datetime import timedelta
from functools import partial
from pathlib import Path

import pulsar
from broker import Broker, expect_failure, expect_whole_keys_in_order, numbers, rest, share, take
from harness import eventually, expect, unique
from pulsar import CompressionType, ConsumerType, schema

CHECKS = []


def check(area, name, *arguments):
    """Each check is given the broker, a new topic's name and `arguments`."""

    def register(body):
        CHECKS.append((area, name, body, arguments))
        return body

    return register


def checks_for(url):
    broker = Broker(url)
    return [(area, name, partial(body, broker, unique("python"), *more)) for area, name, body, more in CHECKS]


def now_ms():
    return int(time.time() * 1000)


@check("produce", "every field of a message comes back")
def fields(broker, topic):
    producer = broker.client.create_producer(topic)
    receipt = producer.send(b"\0\xff", {"p": "é"}, partition_key="k", ordering_key="o", event_timestamp=1234)
    producer.send(b"")
    full, empty = take(broker.subscribe(topic), 2)
    expect(
        (full.data(), full.properties(), full.partition_key(), full.ordering_key(), full.event_timestamp()),
        (b"\0\xff", {"p": "é"}, "k", "o", 1234),
    )
    expect((str(full.message_id()), empty.data()), (str(receipt), b""))


@check("produce", "batched messages have the ids of their receipts")
def batching(broker, topic):
    receipts = broker.send(topic, 0, 200, batch=10)
    messages = take(broker.subscribe(topic, receiver_queue_size=4), 200)
    expect(numbers(messages), list(range(200)))
    expect([str(message.message_id()) for message in messages], [str(receipt) for receipt in receipts])


@check("produce", "LZ4 compression", CompressionType.LZ4)
@check("produce", "ZLIB compression", CompressionType.ZLib)
@check("produce", "ZSTD compression", CompressionType.ZSTD)
@check("produce", "SNAPPY compression", CompressionType.SNAPPY)
def compression(broker, topic, codec):
    broker.send(topic, 0, 100, batch=50, compression_type=codec)
    broker.send(topic, 100, 103, compression_type=codec)
    expect(broker.read_all(topic), list(range(103)))


@check("produce", "a message that inflates beyond a frame comes back")
def inflated(broker, topic):
    large = b"0123456789" * 1_200_000
    broker.client.create_producer(topic, compression_type=CompressionType.LZ4).send(large)
    broker.send(topic, 1, 2)
    consumer = broker.subscribe(topic)
    [message] = take(consumer, 1)
    expect(message.data() == large, True)
    consumer.acknowledge(message)
    consumer.close()
    expect(numbers(take(broker.subscribe(topic), 1)), [1])


@check("produce", "the chunks of a message reach one consumer")
def chunking(broker, topic):
    consumers = [broker.subscribe(topic, ConsumerType.Shared) for _ in range(2)]
    large = b"0123456789" * 600_000
    producer = broker.client.create_producer(topic, chunking_enabled=True)
    producer.send(large)
    producer.send(large)
    expect([message.data() == large for got in share(consumers, 2) for message in got], [True, True])


@check("produce", "a repeated sequence id is stored once")
def deduplication(broker, topic):
    for start, last in (0, -1), (3, 4):
        producer = broker.client.create_producer(topic, producer_name="once", properties={"deduplication": "true"})
        expect(producer.last_sequence_id(), last)
        for number in range(start, start + 5):
            producer.send(str(number).encode(), sequence_id=number)
        producer.close()
    expect(broker.read_all(topic), list(range(8)))


@check("produce", "a lower sequence id is kept, unless deduplication is asked for")
def falling_sequence_ids(broker, topic):
    producer = broker.client.create_producer(topic, producer_name="falling")
    for number in 5, 4, 4:
        producer.send(str(number).encode(), sequence_id=number)
    expect(broker.read_all(topic), [5, 4, 4])


@check("subscriptions", "Exclusive admits one consumer")
def exclusive(broker, topic):
    consumer = broker.subscribe(topic)
    expect_failure(pulsar.ConsumerBusy, lambda: broker.subscribe(topic))
    broker.send(topic, 0, 5)
    expect(numbers(take(consumer, 5)), list(range(5)))


@check("subscriptions", "Failover hands over what is unacknowledged")
def failover(broker, topic):
    active, standby = [broker.subscribe(topic, ConsumerType.Failover, consumer_name=name) for name in "ab"]
    broker.send(topic, 0, 10)
    active.acknowledge_cumulative(take(active, 10)[3])
    active.close()
    expect(numbers(take(standby, 6)), list(range(4, 10)))


@check("subscriptions", "Shared spreads messages")
def shared(broker, topic):
    consumers = [broker.subscribe(topic, ConsumerType.Shared) for _ in range(2)]
    broker.send(topic, 0, 100, batch=5)
    first, second = share(consumers, 100)
    expect((len(first), sorted(numbers(first + second))), (50, list(range(100))))


@check("subscriptions", "Key_Shared splits batches by key")
def key_shared(broker, topic):
    consumers = [broker.subscribe(topic, ConsumerType.KeyShared, consumer_name=name) for name in ("first", "second")]
    broker.send(topic, 0, 200, batch=25)
    for got in share(consumers, 200):
        expect(len(got) > 0, True)
        expect_whole_keys_in_order(got, 200)


@check("subscriptions", "unsubscribing forgets the position")
def unsubscribe(broker, topic):
    broker.send(topic, 0, 2)
    consumer = broker.subscribe(topic)
    consumer.acknowledge(take(consumer, 1)[0])
    consumer.unsubscribe()
    expect(numbers(take(broker.subscribe(topic), 2)), [0, 1])


@check("subscriptions", "a delayed message lets others pass")
def delay(broker, topic):
    consumer = broker.subscribe(topic, ConsumerType.Shared)
    producer = broker.client.create_producer(topic)
    producer.send(b"0", deliver_after=timedelta(days=1))
    producer.send(b"1")
    due_ms = now_ms() + 1000
    producer.send(b"2", deliver_at=due_ms)
    expect((numbers(take(consumer, 2)), now_ms() >= due_ms), ([1, 2], True))


@check("acks", "individual", None, "acknowledge", False, [0, 2, 5], [1, 3, 4, 6, 7])
@check("acks", "cumulative", None, "acknowledge_cumulative", False, [4], [5, 6, 7])
@check("acks", "by batch index", 4, "acknowledge", True, [0, 2, 5], [1, 3, 4, 6, 7])
@check("acks", "cumulative by batch index", 4, "acknowledge_cumulative", True, [5], [6, 7])
@check("acks", "by whole batch", 4, "acknowledge", False, [0, 1, 2, 3, 5], [4, 5, 6, 7])
@check("acks", "cumulative by whole batch", 4, "acknowledge_cumulative", False, [5], [4, 5, 6, 7])
def acks(broker, topic, batch, method, by_index, acked, left):
    broker.send(topic, 0, 8, batch=batch)
    consumer = broker.subscribe(topic, batch_index_ack_enabled=by_index)
    messages = take(consumer, 8)
    for index in acked:
        getattr(consumer, method)(messages[index])
    consumer.close()
    # This one cannot acknowledge by index, and must still be able to finish a batch that is partly acknowledged.
    consumer = broker.subscribe(topic)
    messages = take(consumer, len(left))
    expect(numbers(messages), left)
    for message in messages:
        consumer.acknowledge(message)
    consumer.close()
    broker.send(topic, 8, 9)
    expect(numbers(take(broker.subscribe(topic), 1)), [8])


@check("acks", "negative acks are counted, up to the dead-letter topic")
def dead_letter(broker, topic):
    policy = pulsar.ConsumerDeadLetterPolicy(2, f"{topic}-dead")
    consumer = broker.subscribe(topic, ConsumerType.Shared, dead_letter_policy=policy)
    broker.send(topic, 0, 1)
    for count in range(3):
        [message] = take(consumer, 1)
        expect(message.redelivery_count(), count)
        consumer.negative_acknowledge(message)
    expect(numbers(take(broker.subscribe(f"{topic}-dead"), 1)), [0])


@check("readers", "start at either end, or inside a batch")
def reader_starts(broker, topic):
    expect(broker.read_all(topic), [])
    receipts = broker.send(topic, 0, 12, batch=4)
    expect(broker.read_all(topic), list(range(12)))
    expect(broker.read_all(topic, receipts[5]), list(range(6, 12)))
    expect(broker.read_all(topic, receipts[5], start_message_id_inclusive=True), list(range(5, 12)))
    expect(broker.read_all(topic, pulsar.MessageId.latest), [])


@check("readers", "a consumer seeks by id")
def seek_by_id(broker, topic):
    receipts = broker.send(topic, 0, 12)
    consumer = broker.subscribe(topic, start_message_id_inclusive=True)
    consumer.acknowledge_cumulative(take(consumer, 12)[-1])
    expect(str(consumer.get_last_message_id()), str(receipts[-1]))
    consumer.seek(receipts[6])
    expect(numbers(take(consumer, 6)), list(range(6, 12)))


@check("readers", "a reader seeks by time")
def seek_by_time(broker, topic):
    broker.send(topic, 0, 3)
    between_ms = now_ms() + 1
    eventually(lambda: now_ms() > between_ms, "the next millisecond")
    broker.send(topic, 3, 6)
    reader = broker.client.create_reader(topic, pulsar.MessageId.earliest)
    reader.seek(between_ms)
    expect(rest(reader), [3, 4, 5])


@check("topics", "a partitioned topic keeps each key in order")
def partitioned(_, topic):
    broker = Broker(os.environ["PARTITIONED_URL"])
    expect(len(broker.client.get_topic_partitions(topic)), 3)
    consumer = broker.subscribe(topic, ConsumerType.KeyShared)
    broker.send(topic, 0, 200, batch=7)
    messages = take(consumer, 200)
    expect_whole_keys_in_order(messages, 200)
    expect(len({message.topic_name() for message in messages}), 3)


@check("topics", "a pattern finds its topics")
def pattern(broker, prefix):
    for number, topic in enumerate([f"not-{prefix}", f"{prefix}-a", f"{prefix}-b"]):
        broker.send(topic, number, number + 1)
    consumer = broker.subscribe(re.compile(f"persistent://public/default/{prefix}-.*"))
    expect(sorted(numbers(take(consumer, 2))), [1, 2])


class Order(schema.Record):
    item = schema.String()


class CountedOrder(schema.Record):
    item = schema.String()
    count = schema.Integer()


@check("schemas", "each schema has its own version")
def schemas(broker, topic):
    for record in Order(item="tea"), CountedOrder(item="rice", count=2):
        broker.client.create_producer(topic, schema=schema.JsonSchema(type(record))).send(record)
    older, newer = take(broker.subscribe(topic, schema=schema.JsonSchema(CountedOrder)), 2)
    expect((older.value().item, newer.value().count), ("tea", 2))
    expect(older.schema_version() != newer.schema_version(), True)


@check("refusals", "encryption")
def encryption(broker, topic):
    key = str(Path(__file__).parent / "public-key.pem")
    options = {"encryption_key": "k", "crypto_key_reader": pulsar.CryptoKeyReader(key, key)}
    expect_failure(pulsar.NotAllowedError, lambda: broker.client.create_producer(topic, **options))
