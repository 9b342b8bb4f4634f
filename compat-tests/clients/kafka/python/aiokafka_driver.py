import asyncio
import functools
import threading
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.coordinator.assignors.range import RangePartitionAssignor

from common import HEARTBEAT_MS, POLL_MS, Record
from harness import TIMEOUT_S, expect, unique

LOOP = asyncio.new_event_loop()
threading.Thread(target=LOOP.run_forever, daemon=True).start()


def blocking(coroutine_function):
    """Lets the checks' threads call a coroutine, which runs on the one event loop."""

    @functools.wraps(coroutine_function)
    def call(*args, **options):
        return asyncio.run_coroutine_threadsafe(coroutine_function(*args, **options), LOOP).result(TIMEOUT_S)

    return call


class Driver:
    group_modes = ["eager"]

    def __init__(self, brokers):
        self._brokers = brokers.split(",")

    @asynccontextmanager
    async def _admin(self):
        admin = AIOKafkaAdminClient(bootstrap_servers=self._brokers)
        await admin.start()
        try:
            yield admin
        finally:
            await admin.close()

    @blocking
    async def create_topic(self, partitions):
        name = unique("aiokafka")
        async with self._admin() as admin:
            response = await admin.create_topics([NewTopic(name, partitions, 1)])
            expect([outcome[:2] for outcome in response.topic_errors], [(name, 0)])
            while name not in await admin.list_topics():
                await asyncio.sleep(0.02)
        return name

    @blocking
    async def topic_config(self, topic, name):
        async with self._admin() as admin:
            [response] = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic, {name: None})])
        [(*_, [(_, value, *_)])] = response.resources
        return value

    @blocking
    async def set_topic_config(self, topic, name, value):
        async with self._admin() as admin:
            await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, {name: value})])

    @blocking
    async def list_groups(self):
        async with self._admin() as admin:
            return [name for name, *_ in await admin.list_consumer_groups()]

    @blocking
    async def describe_group(self, name):
        async with self._admin() as admin:
            [response] = await admin.describe_consumer_groups([name])
        [(_, _, state, _, assignor, members, *_)] = response.groups
        return state.lower(), assignor, len(members)

    @blocking
    async def producer(self, codec=None, transactional_id=None):
        producer = AIOKafkaProducer(
            bootstrap_servers=self._brokers,
            compression_type=codec,
            enable_idempotence=True,
            transactional_id=transactional_id,
        )
        await producer.start()
        return Producer(producer)

    @blocking
    async def consumer(self, topic, group, mode, isolation):
        consumer = AIOKafkaConsumer(
            topic,
            bootstrap_servers=self._brokers,
            group_id=group,
            partition_assignment_strategy=[RangePartitionAssignor],
            isolation_level=isolation,
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            heartbeat_interval_ms=HEARTBEAT_MS,
        )
        await consumer.start()
        return Consumer(consumer, topic, group)

    def is_fenced(self, error):
        return isinstance(error, errors.ProducerFenced)


class Producer:
    def __init__(self, producer):
        self._producer = producer
        self.begin = blocking(producer.begin_transaction)
        self.commit = blocking(producer.commit_transaction)
        self.abort = blocking(producer.abort_transaction)
        self.close = blocking(producer.stop)

    @blocking
    async def send(self, topic, records):
        send = self._producer.send
        sent = [await send(topic, r.value, r.key, r.partition, r.timestamp_ms, list(r.headers)) for r in records]
        return [metadata.offset for metadata in await asyncio.gather(*sent)]

    @blocking
    async def send_offset(self, topic, offset, group):
        await self._producer.send_offsets_to_transaction({TopicPartition(topic, 0): offset}, group)


class Consumer:
    def __init__(self, consumer, topic, group):
        self._consumer = consumer
        self._topic = topic
        self._group = group
        self.commit = blocking(consumer.commit)
        self.close = blocking(consumer.stop)

    @blocking
    async def poll(self):
        batches = await self._consumer.getmany(timeout_ms=POLL_MS)
        messages = [message for batch in batches.values() for message in batch]
        return [Record(m.value, m.partition, m.key, tuple(m.headers), m.timestamp, m.offset) for m in messages]

    @blocking
    async def partitions(self):
        return [assigned.partition for assigned in self._consumer.assignment()]

    def group_metadata(self):
        return self._group

    @blocking
    async def offset_at(self, timestamp_ms):
        [found] = (await self._consumer.offsets_for_times({TopicPartition(self._topic, 0): timestamp_ms})).values()
        return found and found.offset
