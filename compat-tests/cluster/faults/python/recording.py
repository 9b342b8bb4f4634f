"""Operations go to stdout as lines of JSON; history.ts describes them."""

import json
import sys
import threading

_lock = threading.Lock()


def record(f, step, process, **fields):
    line = json.dumps({"f": f, "type": step, "process": process, **fields})
    with _lock:
        sys.stdout.write(line + "\n")
        sys.stdout.flush()


def complain(process, error):
    record("error", "fail", process, text=str(error))


def config(brokers, process):
    """Short timeouts and back-offs, so that a pause in the history is the cluster's and not the client's."""
    return {
        "bootstrap.servers": brokers,
        "client.id": process,
        "reconnect.backoff.ms": 50,
        "reconnect.backoff.max.ms": 250,
        "retry.backoff.ms": 50,
        "retry.backoff.max.ms": 250,
        "topic.metadata.refresh.interval.ms": 1000,
        "socket.connection.setup.timeout.ms": 2000,
        "socket.timeout.ms": 10_000,
        # After starting over from the bootstrap list, librdkafka never sends a transaction's offsets again.
        "metadata.recovery.strategy": "none",
        "log_level": 0,
        "error_cb": lambda error: complain(process, error),
    }
