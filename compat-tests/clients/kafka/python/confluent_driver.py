import json

import confluent_kafka as kafka
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic

from common import HEARTBEAT_MS, POLL_MS, Record
from harness import TIMEOUT_S, eventually, unique

GROUP_MODES = {
    "eager": {"partition.assignment.strategy": "range", "heartbeat.interval.ms": HEARTBEAT_MS},
    "cooperative": {"partition.assignment.strategy": "cooperative-sticky", "heartbeat.interval.ms": HEARTBEAT_MS},
    "consumer protocol": {"group.protocol": "consumer"},
}


class Driver:
    group_modes = list(GROUP_MODES)

    def __init__(self, brokers):
        self._config = {"bootstrap.servers": brokers}
        self._admin = AdminClient(self._config)

    def create_topic(self, partitions):
        name = unique("confluent")
        self._admin.create_topics([NewTopic(name, partitions, 1)])[name].result(TIMEOUT_S)
        eventually(lambda: name in self._admin.list_topics(timeout=TIMEOUT_S).topics, "the new topic")
        return name

    def topic_config(self, topic, name):
        [described] = self._admin.describe_configs([ConfigResource("topic", topic)]).values()
        return described.result(TIMEOUT_S)[name].value

    def set_topic_config(self, topic, name, value):
        change = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", topic, incremental_configs=[change])
        self._admin.incremental_alter_configs([resource])[resource].result(TIMEOUT_S)

    def list_groups(self):
        return [group.group_id for group in self._admin.list_consumer_groups().result(TIMEOUT_S).valid]

    def describe_group(self, name):
        group = self._admin.describe_consumer_groups([name])[name].result(TIMEOUT_S)
        return group.state.name.lower(), group.partition_assignor, len(group.members)

    def producer(self, codec=None, transactional_id=None):
        return Producer(self._config, codec, transactional_id)

    def consumer(self, topic, group, mode, isolation):
        return Consumer(topic, self._config | GROUP_MODES[mode] | {"group.id": group, "isolation.level": isolation})

    def is_fenced(self, error):
        return isinstance(error, kafka.KafkaException) and error.args[0].code() == kafka.KafkaError._FENCED


class Producer:
    def __init__(self, config, codec, transactional_id):
        config = config | {"enable.idempotence": True}
        if codec:
            config |= {"compression.type": codec, "statistics.interval.ms": 100, "stats_cb": self._keep_statistics}
        if transactional_id:
            config |= {"transactional.id": transactional_id}
        self._codec = codec
        self._statistics = {"txmsgs": 0}
        self._producer = kafka.Producer(config)
        if transactional_id:
            self._producer.init_transactions(TIMEOUT_S)

    def _keep_statistics(self, text):
        self._statistics = json.loads(text)

    def send(self, topic, records):
        outcomes = {}
        for index, record in enumerate(records):
            self._producer.produce(
                topic,
                record.value,
                record.key,
                partition=record.partition,
                timestamp=record.timestamp_ms or 0,
                headers=list(record.headers),
                on_delivery=lambda error, message, index=index: outcomes.update({index: (error, message.offset())}),
            )
        if self._producer.flush(TIMEOUT_S):
            raise TimeoutError("records were not acknowledged")
        for error, _ in outcomes.values():
            if error:
                raise kafka.KafkaException(error)
        if self._codec:
            self._require_compression(len(records))
        return [outcomes[index][1] for index in range(len(records))]

    def _require_compression(self, count):
        """librdkafka sends plain batches, with no error, if it dislikes the versions that a broker advertises."""

        def counted():
            self._producer.poll(0)
            return self._statistics["txmsgs"] >= count

        eventually(counted, "the producer's statistics")
        if self._statistics["tx_bytes"] > self._statistics["txmsg_bytes"] / 2:
            raise AssertionError(f"librdkafka did not use {self._codec}")

    def begin(self):
        self._producer.begin_transaction()

    def send_offset(self, topic, offset, group_metadata):
        self._producer.send_offsets_to_transaction([kafka.TopicPartition(topic, 0, offset)], group_metadata, TIMEOUT_S)

    def commit(self):
        self._producer.commit_transaction(TIMEOUT_S)

    def abort(self):
        self._producer.abort_transaction(TIMEOUT_S)

    def close(self):
        # Dropping the last reference destroys the handle.
        self._producer = None


class Consumer:
    def __init__(self, topic, config):
        self._topic = topic
        self._consumer = kafka.Consumer(
            config | {"auto.offset.reset": "earliest", "enable.auto.commit": False, "check.crcs": True}
        )
        self._consumer.subscribe([topic])
        self.group_metadata = self._consumer.consumer_group_metadata
        self.close = self._consumer.close

    def poll(self):
        return [to_record(message) for message in self._consumer.consume(500, POLL_MS / 1000)]

    def partitions(self):
        return [assigned.partition for assigned in self._consumer.assignment()]

    def commit(self):
        for committed in self._consumer.commit(asynchronous=False):
            if committed.error:
                raise kafka.KafkaException(committed.error)

    def offset_at(self, timestamp_ms):
        [found] = self._consumer.offsets_for_times([kafka.TopicPartition(self._topic, 0, timestamp_ms)], TIMEOUT_S)
        return None if found.offset == kafka.OFFSET_END else found.offset


def to_record(message):
    if message.error():
        raise kafka.KafkaException(message.error())
    headers = tuple(message.headers() or ())
    _, timestamp_ms = message.timestamp()
    return Record(message.value(), message.partition(), message.key(), headers, timestamp_ms, message.offset())
