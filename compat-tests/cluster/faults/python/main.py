"""main.py KIND BROKERS TOPIC PARTITIONS START SEED: Kafka clients on librdkafka, which work until stdin closes."""

import os
import sys
import threading
import traceback
from functools import partial

from readers import Member, follow, read_to_the_end
from writers import Transactor, write_idempotently


def fail(failure):
    traceback.print_exception(failure.exc_value)
    os._exit(1)


def main(kind, brokers, topic, partitions, start, seed):
    names = [f"{topic}-{letter}" for letter in "ab"]
    if kind == "idempotent":
        clients = [partial(write_idempotently, brokers, name, topic, partitions) for name in names]
        clients += [Member(brokers, f"{name}-member", topic, start).run for name in names]
    else:
        clients = [Transactor(brokers, name, topic, partitions, seed).run for name in names]
        clients.append(partial(follow, brokers, f"{topic}-reader", topic, partitions))
    stopping = threading.Event()
    threads = [threading.Thread(target=client, args=[stopping]) for client in clients]
    for thread in threads:
        thread.start()
    sys.stdin.read()
    stopping.set()
    for thread in threads:
        thread.join()
    read_to_the_end(brokers, topic, partitions)


threading.excepthook = fail
main(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]), sys.argv[5], sys.argv[6])
# Closing the consumers would only wait for their group.
os._exit(0)
