from contextlib import closing

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition, errors
from kafka.admin import ConfigResource

from common import HEARTBEAT_MS, POLL_MS, Record
from harness import TIMEOUT_S, unique


class Driver:
    group_modes = ["eager"]

    def __init__(self, brokers):
        self._brokers = brokers.split(",")

    def _admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self._brokers))

    def create_topic(self, partitions):
        name = unique("kafka-python")
        with self._admin() as admin:
            admin.create_topics({name: {"num_partitions": partitions, "replication_factor": 1}}, wait_for_metadata=True)
        return name

    def topic_config(self, topic, name):
        with self._admin() as admin:
            described = admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
        return described["topic"][topic][name]["value"]

    def set_topic_config(self, topic, name, value):
        with self._admin() as admin:
            admin.alter_configs([ConfigResource("topic", topic, {name: value})])

    def list_groups(self):
        with self._admin() as admin:
            return [group["group_id"] for group in admin.list_groups()]

    def describe_group(self, name):
        with self._admin() as admin:
            group = admin.describe_groups([name])[name]
        return group["group_state"].lower(), group["protocol_data"], len(group["members"])

    def producer(self, codec=None, transactional_id=None):
        return Producer(self._brokers, codec, transactional_id)

    def consumer(self, topic, group, mode, isolation):
        return Consumer(self._brokers, topic, group, isolation)

    def is_fenced(self, error):
        return isinstance(error, errors.ProducerFencedError)


class Producer:
    def __init__(self, brokers, codec, transactional_id):
        self._producer = KafkaProducer(
            bootstrap_servers=brokers, compression_type=codec, transactional_id=transactional_id
        )
        if transactional_id:
            self._producer.init_transactions()
        self.begin = self._producer.begin_transaction
        self.commit = self._producer.commit_transaction
        self.abort = self._producer.abort_transaction

    def send(self, topic, records):
        send = self._producer.send
        sent = [send(topic, r.value, r.key, list(r.headers), r.partition, r.timestamp_ms) for r in records]
        return [future.get(TIMEOUT_S).offset for future in sent]

    def send_offset(self, topic, offset, group_metadata):
        offsets = {TopicPartition(topic, 0): OffsetAndMetadata(offset, "", -1)}
        self._producer.send_offsets_to_transaction(offsets, group_metadata)

    def close(self):
        self._producer.close(TIMEOUT_S)


class Consumer:
    def __init__(self, brokers, topic, group, isolation):
        self._topic = topic
        self._consumer = KafkaConsumer(
            topic,
            bootstrap_servers=brokers,
            group_id=group,
            isolation_level=isolation,
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            heartbeat_interval_ms=HEARTBEAT_MS,
        )
        # kafka-python 3.0 joins twice if it lacks the topic's metadata. When a poll times out during the second join,
        # it never takes up its assignment, on Kafka too.
        self._consumer.partitions_for_topic(topic)
        self.commit = self._consumer.commit
        self.group_metadata = self._consumer.group_metadata
        self.close = self._consumer.close

    def poll(self):
        messages = [message for batch in self._consumer.poll(POLL_MS).values() for message in batch]
        return [Record(m.value, m.partition, m.key, tuple(m.headers), m.timestamp, m.offset) for m in messages]

    def partitions(self):
        return [assigned.partition for assigned in self._consumer.assignment()]

    def offset_at(self, timestamp_ms):
        [found] = self._consumer.offsets_for_times({TopicPartition(self._topic, 0): timestamp_ms}).values()
        return found and found.offset
