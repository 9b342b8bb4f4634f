"""Usage: main.py CLIENT BROKERS."""

import importlib
import sys
from importlib.metadata import version

from checks import checks_for
from harness import exit_now, run_all

DRIVERS = {"confluent-kafka": "confluent_driver", "kafka-python": "kafka_python_driver", "aiokafka": "aiokafka_driver"}

client, brokers = sys.argv[1:]
run_all(version(client), checks_for(importlib.import_module(DRIVERS[client]).Driver(brokers)))
exit_now()
