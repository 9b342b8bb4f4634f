"""Usage: main.py CLIENT BROKERS. Prints the lines that ../../results.ts reads."""

import importlib
import os
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

from checks import checks_for

DRIVERS = {"confluent-kafka": "confluent_driver", "kafka-python": "kafka_python_driver", "aiokafka": "aiokafka_driver"}
CHECKS_AT_ONCE = 4


def report(*fields):
    sys.stdout.write("\t".join(" ".join(str(field).split()) for field in fields) + "\n")
    sys.stdout.flush()


def run(area, name, check):
    try:
        check()
        report("pass", area, name)
    except Exception as error:
        traceback.print_exc()
        report("fail", area, name, repr(error))


def main(client, brokers):
    checks = checks_for(importlib.import_module(DRIVERS[client]).Driver(brokers))
    report("plan", version(client), len(checks))
    with ThreadPoolExecutor(CHECKS_AT_ONCE) as pool:
        for check in checks:
            pool.submit(run, *check)
    # A failed check may leave a client's threads running, which a normal exit would wait for.
    os._exit(0)


main(*sys.argv[1:])
