"""Pulsar's Python client, which wraps the C++ one, over TLS."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from logging.handlers import BufferingHandler

import pulsar

from harness import TIMEOUT_S, eventually, expect, unique
from refusal import refused

# The C++ client has one log for the process, so the checks that read it take turns.
LOG = logging.Logger("pulsar", logging.INFO)
LINES = BufferingHandler(capacity=100_000)
LOG.addHandler(LINES)
TURN = threading.Lock()


def count_lines(text):
    return sum(text in line.getMessage() for line in LINES.buffer)


def checks_for(folder):
    token = pulsar.AuthenticationToken((folder / "token").read_text())
    password = (folder / "password").read_text()

    def connect(login, authority):
        trust = {"tls_trust_certs_file_path": str(folder / authority), "tls_validate_hostname": True}
        return pulsar.Client((folder / "native").read_text(), authentication=login, logger=LOG, **trust)

    def round_trip(login, authority="ca.crt"):
        def check():
            with TURN:
                client, topic = connect(login, authority), unique("ann")
                consumer = client.subscribe(topic, topic)
                client.create_producer(topic).send(b"hello")
                expect(consumer.receive(TIMEOUT_S * 1000).data(), b"hello")
                client.close()

        return check

    def hung_up_on(login):
        """The client ignores why a login is refused, and connects again until its timeout."""

        def check():
            with TURN:
                LINES.flush()
                client = connect(login, "ca.crt")
                attempt = ThreadPoolExecutor().submit(client.create_producer, unique("ann"))
                eventually(lambda: attempt.done() or count_lines("Reschedule get-partition-metadata") >= 2, "refusals")
                expect(attempt.done(), False)
                client.close()

        return check

    return [
        ("logins", "token", round_trip(token)),
        ("logins", "basic", round_trip(pulsar.AuthenticationBasic("ann", password))),
        ("logins", "tls", round_trip(pulsar.AuthenticationTLS(str(folder / "ann.crt"), str(folder / "ann.key")))),
        ("refusals", "a wrong password", hung_up_on(pulsar.AuthenticationBasic("ann", "x"))),
        ("refusals", "a wrong token", hung_up_on(pulsar.AuthenticationToken("x"))),
        ("refusals", "an untrusted authority", refused("ConnectError", round_trip(token, "other-ca.crt"))),
    ]
