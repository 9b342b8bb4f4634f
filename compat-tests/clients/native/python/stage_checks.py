"""Checks that need what ../stage.ts arranges."""

import os
import queue
from urllib.request import ProxyHandler, build_opener

import pulsar
from broker import WAIT_S, Broker, numbers, rest, take
from checks import check
from harness import expect


def stage(action, name):
    with build_opener(ProxyHandler({})).open(f"{os.environ['STAGE_URL']}/{action}/{name}", b"") as answer:
        return answer.read().decode()


@check("with Kafka", "reads compressed batches", "kafka-compressed")
@check("with Kafka", "reads committed transactions only", "kafka-transactional")
@check("with Kafka", "reads a compacted topic", "kafka-compacted")
def reads_kafka(_, name, topic):
    broker = Broker(os.environ["PARTITIONED_URL"])
    expect(broker.read_all(topic), list(range(20)))
    messages = take(broker.subscribe(topic, pulsar.ConsumerType.Shared, name), 20)
    expect([(m.partition_key(), m.properties()) for m in messages], [(f"key-{n}", {"of": str(n)}) for n in range(20)])


@check("with Kafka", "reads a record larger than a frame")
def reads_large(_, name):
    broker = Broker(os.environ["PARTITIONED_URL"])
    messages = take(broker.subscribe("kafka-large", name=name), 2)
    expect([len(message.data()) for message in messages], [6 << 20, 5])


@check("with Kafka", "is read by Kafka")
def read_by_kafka(_, topic):
    broker = Broker(os.environ["PARTITIONED_URL"])
    producer = broker.client.create_producer(topic, compression_type=pulsar.CompressionType.LZ4, batching_enabled=True)
    for value in "ab":
        producer.send(value.encode(), partition_key="k", properties={"of": value})
    expect(stage("read-with-kafka", topic), "k=a:a,k=b:b")


@check("restarts", "a producer, a consumer and a reader go on after a stop and a kill")
def restarts(_, topic):
    broker = Broker(stage("start", topic))
    consumer = broker.subscribe(topic)
    reader = broker.client.create_reader(topic, pulsar.MessageId.earliest)
    producer = broker.client.create_producer(topic, send_timeout_millis=0, batching_enabled=True, batching_max_messages=7)
    results, consumed, read = queue.Queue(), [], []

    def send(start):
        for number in range(start, start + 100):
            producer.send_async(str(number).encode(), lambda result, _: results.put(result))

    def advance(count):
        while len(consumed) < count:
            message = consumer.receive(4 * WAIT_S * 1000)
            consumer.acknowledge(message)
            if numbers([message])[0] not in consumed:
                consumed.extend(numbers([message]))
        while len(read) < count:
            read.extend(numbers([reader.read_next(4 * WAIT_S * 1000)]))

    for start, ending in (0, "stop"), (300, "kill"):
        send(start)
        advance(start + 52)
        send(start + 100)
        stage(ending, topic)
        send(start + 200)
        stage("start", topic)
    advance(600)
    expect({results.get(timeout=WAIT_S) for _ in range(600)}, {pulsar.Result.Ok})
    expect(consumed, list(range(600)))
    expect(read + rest(reader), list(range(600)))
