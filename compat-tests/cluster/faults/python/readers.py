import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition
from recording import complain, config, record

POLL_S = 0.1
COMMIT_INTERVAL_S = 0.2
LOAD_TIMEOUT_S = 2
NO_OFFSET = -1


def new_consumer(brokers, process, group, **settings):
    defaults = {
        "group.id": group,
        "isolation.level": "read_committed",
        "enable.auto.commit": False,
        "auto.offset.reset": "error",
        "heartbeat.interval.ms": 300,
        "session.timeout.ms": 10_000,
        "coordinator.query.interval.ms": 1000,
        "fetch.wait.max.ms": 200,
        "fetch.error.backoff.ms": 100,
    }
    return Consumer(config(brokers, process) | defaults | settings)


def record_read(process, message, via):
    if message.error():
        return complain(process, message.error())
    stream, value = f"{message.topic()}/{message.partition()}", message.value().decode()
    record("read", "ok", process, stream=stream, value=value, offset=message.offset(), via=via)


def load_offsets(consumer, process, registers):
    """`registers` maps the history's name for each to its partition."""
    for stream in registers:
        record("load-offset", "invoke", process, stream=stream)
    try:
        answers = consumer.committed(list(registers.values()), LOAD_TIMEOUT_S)
    except KafkaException as error:
        complain(process, error)
        answers = [None] * len(registers)
    for stream, answer in zip(registers, answers):
        if answer is None or answer.error:
            record("load-offset", "fail", process, stream=stream)
        else:
            record("load-offset", "ok", process, stream=stream, offset=max(answer.offset, NO_OFFSET))


def from_the_start(topic, partitions):
    return [TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(partitions)]


def follow(brokers, process, topic, partitions, stopping):
    consumer = new_consumer(brokers, process, process)
    consumer.assign(from_the_start(topic, partitions))
    while not stopping.is_set():
        if (message := consumer.poll(POLL_S)) is not None:
            record_read(process, message, "reader")


def read_to_the_end(brokers, topic, partitions):
    consumer = new_consumer(brokers, "last", "last", **{"enable.partition.eof": True})
    unfinished = set(range(partitions))
    consumer.assign(from_the_start(topic, partitions))
    while unfinished:
        message = consumer.poll()
        if not message.error() or message.error().code() != KafkaError._PARTITION_EOF:
            record_read("last", message, "last")
            continue
        # The end that a committed reader meets is the last stable offset, which markers on their way still hold back.
        _, high_watermark = consumer.get_watermark_offsets(TopicPartition(topic, message.partition()), cached=True)
        if message.offset() >= high_watermark:
            unfinished.discard(message.partition())


class Member:
    """Commits what it has read, and reads the commit back. Each assignment is a process of its own in the history."""

    def __init__(self, brokers, name, topic, start):
        self._name, self._topic = name, topic
        self._consumer = new_consumer(brokers, name, topic, **{"auto.offset.reset": start})
        self._assignments = 0
        self._uncommitted = {}

    def run(self, stopping):
        self._consumer.subscribe([self._topic], on_assign=self._start_afresh, on_revoke=self._start_afresh)
        commit_at = 0
        while not stopping.is_set():
            if (message := self._consumer.poll(POLL_S)) is not None:
                record_read(f"{self._name}.{self._assignments}", message, "reader")
                if not message.error():
                    self._uncommitted[message.partition()] = message.offset() + 1
            if self._uncommitted and time.monotonic() >= commit_at:
                self._commit()
                commit_at = time.monotonic() + COMMIT_INTERVAL_S

    def _start_afresh(self, _consumer, _partitions):
        self._assignments += 1
        self._uncommitted = {}

    def _commit(self):
        topic = self._topic
        places = {f"{topic}/{index}": TopicPartition(topic, index, at) for index, at in self._uncommitted.items()}
        self._uncommitted = {}
        for stream, place in places.items():
            record("store-offset", "invoke", self._name, stream=stream, offset=place.offset)
        try:
            answers = self._consumer.commit(offsets=list(places.values()), asynchronous=False)
            stored = {answer.partition for answer in answers if not answer.error}
        except KafkaException as error:
            complain(self._name, error)
            stored = set()
        for stream, place in places.items():
            step = "ok" if place.partition in stored else "unknown"
            record("store-offset", step, self._name, stream=stream, offset=place.offset)
        registers = {stream: TopicPartition(topic, place.partition) for stream, place in places.items()}
        load_offsets(self._consumer, self._name, registers)
