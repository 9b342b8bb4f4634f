"""Runs checks and prints the lines that ../results.ts reads."""

import os
import sys
import time
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor

CHECKS_AT_ONCE = 4
TIMEOUT_S = 60


def unique(label):
    return f"{label}-{uuid.uuid4().hex[:12]}"


def expect(actual, expected):
    if actual != expected:
        raise AssertionError(f"expected {expected!r:.300}, got {actual!r:.300}")


def eventually(condition, what):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.02)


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


def run_all(client_version, checks, at_once=CHECKS_AT_ONCE):
    """Each check is an area, a name and a function that raises if the check fails."""
    report("plan", client_version, len(checks))
    with ThreadPoolExecutor(at_once) as pool:
        for check in checks:
            pool.submit(run, *check)


def exit_now():
    """A failed check may leave a client's threads running, which a normal exit would wait for."""
    os._exit(0)
