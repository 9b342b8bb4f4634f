"""Prints each value that it gets past, and tries "poison" again for ever. Arguments: brokers, topic, group protocol."""

import sys
import time

from confluent_kafka import Consumer, KafkaException, TopicPartition

brokers, topic, protocol = sys.argv[1:]
config = {
    "bootstrap.servers": brokers,
    "group.id": topic,
    "group.protocol": protocol,
    "auto.commit.interval.ms": 20,
    "enable.auto.offset.store": False,
}
if protocol == "classic":
    config["heartbeat.interval.ms"] = 500
consumer = Consumer(config)
consumer.subscribe([topic])
while True:
    message = consumer.poll(0.05)
    if message is None or message.error():
        continue
    try:
        if message.value() == b"poison":
            consumer.seek(TopicPartition(topic, message.partition(), message.offset()))
            time.sleep(0.02)
        else:
            print(message.value().decode(), flush=True)
            consumer.store_offsets(message)
    except KafkaException as lost:
        print(lost, file=sys.stderr)
