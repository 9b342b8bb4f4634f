"""The checks that every Python client goes through."""

import time
from contextlib import closing
from functools import partial

from common import Reader, Record
from harness import eventually, expect, unique

CODECS = ["gzip", "snappy", "lz4", "zstd"]


def checks_for(client):
    checks = []
    for mode in client.group_modes:
        checks += [
            ("groups", f"{mode}: two members share partitions, and one takes over", rebalance, mode),
            ("groups", f"{mode}: a new member resumes from the commit", resume, mode),
            ("transactions", f"{mode}: offsets commit and abort with the output", offsets_in_transaction, mode),
        ]
    checks += [("codecs", codec, round_trip_codec, codec) for codec in CODECS]
    checks += [
        ("admin", "a topic's config changes", topic_config),
        ("admin", "a group is listed, and described with its member", group_description),
        ("produce", "each partition numbers its records in order", numbering),
        ("consume", "keys, headers, timestamps and nulls come back", fields),
        ("consume", "a timestamp finds its offset", timestamp_lookup),
        ("transactions", "a commit shows on every partition", commit),
        ("transactions", "read_committed never sees an open or aborted transaction", abort),
        ("transactions", "a successor fences the old producer", fencing),
    ]
    return [(area, name, partial(check, client, *args)) for area, name, check, *args in checks]


def produce(client, topic, records, **options):
    with closing(client.producer(**options)) as producer:
        return producer.send(topic, records)


def reader(client, topic, group=None, mode=None, isolation="read_committed"):
    return closing(Reader(client.consumer(topic, group or unique("group"), mode or client.group_modes[0], isolation)))


def read(client, topic, count, **options):
    with reader(client, topic, **options) as member:
        return member.take(count)


def values(records):
    return [record.value for record in records]


def positions(records):
    return sorted((record.partition, record.offset, record.value) for record in records)


def topic_config(client):
    topic = client.create_topic(1)
    expect(client.topic_config(topic, "retention.bytes"), "-1")
    client.set_topic_config(topic, "retention.bytes", "5000000")
    eventually(lambda: client.topic_config(topic, "retention.bytes") == "5000000", "the new value")


def group_description(client):
    topic, group = client.create_topic(1), unique("group")
    with reader(client, topic, group) as member:
        eventually(member.partitions, "an assignment")
        expect(group in client.list_groups(), True)
        expect(client.describe_group(group), ("stable", "range", 1))


def numbering(client):
    topic = client.create_topic(2)
    records = [Record(b"%d" % index, index % 2) for index in range(200)]
    expect(produce(client, topic, records), [index // 2 for index in range(200)])
    expect(positions(read(client, topic, 200)), sorted((i % 2, i // 2, b"%d" % i) for i in range(200)))


def fields(client):
    topic = client.create_topic(1)
    now_ms = int(time.time() * 1000)
    records = [
        Record(bytes(range(256)), 0, "ключ".encode(), (("trace", b"1"), ("trace", b"2")), now_ms - 5, 0),
        Record(None, 0, b"tombstone", (), now_ms - 9, 1),
        Record(b"x" * 500_000, 0, None, (), now_ms, 2),
    ]
    produce(client, topic, records)
    expect(read(client, topic, 3), records)


def timestamp_lookup(client):
    topic = client.create_topic(1)
    start_ms = int(time.time() * 1000) - 60_000
    produce(client, topic, [Record(b"v", timestamp_ms=start_ms + 1000 * index) for index in range(5)])
    with reader(client, topic) as member:
        member.take(5)
        expect([member.offset_at(start_ms + delta_ms) for delta_ms in (0, 1500, 4000, 4001)], [0, 2, 4, None])


def round_trip_codec(client, codec):
    topic = client.create_topic(1)
    records = [Record(b"%d " % index * 1000) for index in range(100)]
    produce(client, topic, records, codec=codec)
    expect(values(read(client, topic, 100)), values(records))


def is_even_split(some, others):
    return len(some) == len(others) and sorted(some + others) == [0, 1, 2, 3]


def rebalance(client, mode):
    topic, group, everything = client.create_topic(4), unique("group"), [0, 1, 2, 3]
    with reader(client, topic, group, mode) as first:
        eventually(lambda: first.partitions() == everything, "the first member to own every partition")
        with reader(client, topic, group, mode) as second:
            eventually(lambda: is_even_split(first.partitions(), second.partitions()), "two partitions each")
            produce(client, topic, [Record(b"shared", partition) for partition in everything])
            for member in first, second:
                expect(positions(member.take(2)), [(partition, 0, b"shared") for partition in member.partitions()])
                member.commit()
        eventually(lambda: first.partitions() == everything, "the first member to take over")
        produce(client, topic, [Record(b"alone", partition) for partition in everything])
        expect(positions(first.take(4)), [(partition, 1, b"alone") for partition in everything])


def resume(client, mode):
    topic, group = client.create_topic(1), unique("group")
    produce(client, topic, [Record(b"a"), Record(b"b")])
    with reader(client, topic, group, mode) as member:
        expect(values(member.take(2)), [b"a", b"b"])
        member.commit()
        produce(client, topic, [Record(b"uncommitted")])
        expect(values(member.take(1)), [b"uncommitted"])
    expect(positions(read(client, topic, 1, group=group, mode=mode)), [(0, 2, b"uncommitted")])


def commit(client):
    topic = client.create_topic(2)
    with closing(client.producer(transactional_id=unique("txn"))) as producer:
        for value in b"first", b"second":
            producer.begin()
            producer.send(topic, [Record(value, 0), Record(value, 1)])
            producer.commit()
    # A marker takes offset 1.
    expected = [(0, 0, b"first"), (0, 2, b"second"), (1, 0, b"first"), (1, 2, b"second")]
    expect(positions(read(client, topic, 4)), expected)


def abort(client):
    topic = client.create_topic(1)
    produce(client, topic, [Record(b"before")])
    with closing(client.producer(transactional_id=unique("txn"))) as producer:
        producer.begin()
        producer.send(topic, [Record(b"inside")])
        produce(client, topic, [Record(b"after")])
        expect(values(read(client, topic, 3, isolation="read_uncommitted")), [b"before", b"inside", b"after"])
        with reader(client, topic) as member:
            expect(values(member.take(1)), [b"before"])
            producer.abort()
            expect(values(member.take(1)), [b"after"])


def fencing(client):
    topic, transactional_id = client.create_topic(1), unique("txn")
    with closing(client.producer(transactional_id=transactional_id)) as old:
        old.begin()
        old.send(topic, [Record(b"old")])
        with closing(client.producer(transactional_id=transactional_id)) as new:
            try:
                old.commit()
            except Exception as error:
                if not client.is_fenced(error):
                    raise
            else:
                raise AssertionError("the fenced producer committed")
            new.begin()
            new.send(topic, [Record(b"new")])
            new.commit()
    expect(values(read(client, topic, 1)), [b"new"])


def offsets_in_transaction(client, mode):
    source, sink, group = client.create_topic(1), client.create_topic(1), unique("group")
    produce(client, source, [Record(b"a"), Record(b"b")])
    with closing(client.producer(transactional_id=unique("txn"))) as producer:
        for end in producer.abort, producer.commit:
            with reader(client, source, group, mode) as member:
                records = member.take(2)
                expect(values(records), [b"a", b"b"])
                producer.begin()
                producer.send(sink, [Record(record.value.upper()) for record in records])
                producer.send_offset(source, 2, member.group_metadata())
                end()
        # This transaction cannot start until the one before has reached the group.
        producer.begin()
        producer.send(source, [Record(b"c")])
        producer.commit()
    expect(values(read(client, source, 1, group=group, mode=mode)), [b"c"])
    expect(positions(read(client, sink, 2)), [(0, 3, b"A"), (0, 4, b"B")])
