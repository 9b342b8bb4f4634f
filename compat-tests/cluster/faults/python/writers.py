import itertools
import random
import threading
from concurrent import futures

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition
from readers import load_offsets, new_consumer
from recording import complain, config, record

WRITE_INTERVAL_S = 0.02
TRANSACTION_INTERVAL_S = 0.05
TRANSACTION_TIMEOUT_MS = 20_000
TRANSACTIONS_PER_ABORT = 4
CALL_TIMEOUT_S = 5
OVERDUE_S = 2
MAX_UNANSWERED = 1000


def write(producer, process, topic, partition, value, **fields):
    fields |= {"stream": f"{topic}/{partition}", "value": value}

    def answered(error, message):
        if error:
            record("write", "unknown", process, text=str(error), **fields)
        else:
            # A batch that the broker already had may be acknowledged with no offset.
            place = {} if message.offset() is None or message.offset() < 0 else {"offset": message.offset()}
            record("write", "ok", process, **place, **fields)

    record("write", "invoke", process, **fields)
    producer.produce(topic, value, partition=partition, on_delivery=answered)


def write_idempotently(brokers, name, topic, partitions, stopping):
    """
    Never gives a message up, so each is sent again until it is acknowledged. A fatal error is an anomaly. A new producer
    then goes on, so that the last read can show what was lost.
    """
    numbers = itertools.count()
    for life in itertools.count():
        process = f"{name}.{life}"
        producer = Producer(config(brokers, process) | {"enable.idempotence": True, "message.timeout.ms": 0})
        try:
            while not stopping.wait(WRITE_INTERVAL_S):
                if len(producer) < MAX_UNANSWERED:
                    number = next(numbers)
                    write(producer, process, topic, number % partitions, f"{name}:{number}")
                producer.poll(0)
            producer.flush(CALL_TIMEOUT_S)
            return
        except KafkaException as error:
            record("give-up", "fail", process, text=str(error))


def persist(process, call):
    while True:
        try:
            return call(CALL_TIMEOUT_S)
        except KafkaException as error:
            if not error.args[0].retriable():
                raise
            complain(process, error)


def send_offsets(producer, offsets, group, timeout):
    """
    librdkafka does not time this call out while it waits to connect to the group's cached coordinator, and waits for
    ever if that broker leaves the metadata meanwhile. So the producer is then left behind, as a restart would leave it.
    """
    outcome = futures.Future()

    def send():
        try:
            outcome.set_result(producer.send_offsets_to_transaction(offsets, group, timeout))
        except KafkaException as error:
            outcome.set_exception(error)

    threading.Thread(target=send, daemon=True).start()
    try:
        return outcome.result(timeout + OVERDUE_S)
    except futures.TimeoutError:
        raise KafkaException(KafkaError(KafkaError._FATAL, "the client outstayed its timeout", fatal=True)) from None


class Transactor:
    """Each transaction writes to several partitions, and stores its own number as a group's offset."""

    def __init__(self, brokers, name, topic, partitions, seed):
        self._brokers, self._name, self._topic, self._partitions = brokers, name, topic, partitions
        self._random = random.Random(f"{seed} {name}")
        self._group = new_consumer(brokers, name, name)
        self._register = f"{topic}/{name}"
        self._numbers = itertools.count(1)

    def run(self, stopping):
        # The last producer only ends whatever its predecessor left open, which would hold back the last read.
        for life in itertools.count():
            process = f"{self._name}.{life}"
            settings = {"transactional.id": self._name, "transaction.timeout.ms": TRANSACTION_TIMEOUT_MS}
            producer = Producer(config(self._brokers, process) | settings)
            try:
                persist(process, producer.init_transactions)
                while not stopping.wait(TRANSACTION_INTERVAL_S):
                    self._transact(producer, process)
                    load_offsets(self._group, process, {self._register: TopicPartition(self._topic, 0)})
                return
            except KafkaException as error:
                complain(process, error)

    def _transact(self, producer, process):
        number = next(self._numbers)
        transaction = f"{self._name}:{number}"
        asked_to_commit, outcome = False, "unknown"
        producer.begin_transaction()
        record("store-offset", "invoke", process, stream=self._register, offset=number)
        try:
            try:
                self._fill(producer, process, transaction, number)
                if self._random.randrange(TRANSACTIONS_PER_ABORT) > 0:
                    asked_to_commit = True
                    record("commit", "invoke", process, transaction=transaction)
                    persist(process, producer.commit_transaction)
                    outcome = "ok"
                    return
            except KafkaException as error:
                if not error.args[0].txn_requires_abort():
                    raise
                complain(process, error)
            record("abort", "invoke", process, transaction=transaction)
            persist(process, producer.abort_transaction)
            record("abort", "ok", process, transaction=transaction)
            outcome = "fail"
        finally:
            if asked_to_commit:
                record("commit", outcome, process, transaction=transaction)
            step = outcome if asked_to_commit else "fail"
            record("store-offset", step, process, stream=self._register, offset=number)

    def _fill(self, producer, process, transaction, number):
        for partition in self._random.sample(range(self._partitions), self._random.randint(2, 4)):
            write(producer, process, self._topic, partition, f"{transaction}:{partition}", transaction=transaction)
        offsets, group = [TopicPartition(self._topic, 0, number)], self._group.consumer_group_metadata()
        persist(process, lambda timeout: send_offsets(producer, offsets, group, timeout))
        # An abort would otherwise drop the records before they had left, and leave the broker nothing to hide.
        producer.flush(CALL_TIMEOUT_S)
