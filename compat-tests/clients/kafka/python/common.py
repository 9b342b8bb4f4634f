"""What the checks and the drivers share. A driver gives one client library the few calls that checks.py makes."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from harness import TIMEOUT_S, eventually

POLL_MS = 100
HEARTBEAT_MS = 500


class Record(NamedTuple):
    value: bytes | None
    partition: int = 0
    key: bytes | None = None
    headers: tuple = ()
    timestamp_ms: int | None = None
    offset: int | None = None


class Reader:
    """Polls a consumer on a thread of its own, as the members of a group must, and runs other calls between polls."""

    def __init__(self, consumer):
        self._consumer = consumer
        self._thread = ThreadPoolExecutor(1)
        self._records = []
        self._error = None
        self._closed = False
        self._thread.submit(self._poll)

    def _poll(self):
        if self._closed:
            return
        try:
            self._records.extend(self._consumer.poll())
            self._thread.submit(self._poll)
        except Exception as error:
            self._error = error

    def _call(self, function):
        result = self._thread.submit(function).result(TIMEOUT_S)
        if self._error:
            raise self._error
        return result

    def take(self, count):
        """Waits for `count` records, and returns all that have come, so that a surplus shows."""
        eventually(lambda: self._call(lambda: len(self._records) >= count), f"{count} records")
        return self._call(self._drain)

    def _drain(self):
        records, self._records = self._records, []
        return records

    def partitions(self):
        return sorted(self._call(self._consumer.partitions))

    def commit(self):
        self._call(self._consumer.commit)

    def group_metadata(self):
        return self._call(self._consumer.group_metadata)

    def offset_at(self, timestamp_ms):
        return self._call(lambda: self._consumer.offset_at(timestamp_ms))

    def close(self):
        self._closed = True
        self._call(self._consumer.close)
