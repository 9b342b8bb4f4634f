"""librdkafka over TLS."""

from functools import partial

from confluent_kafka import Consumer, KafkaException, Producer

from harness import TIMEOUT_S, eventually, expect, unique
from refusal import refused


def round_trip(config):
    topic, errors, outcomes = unique("ann"), [], []
    # The client never gives up on a broker, and reports why it cannot connect only here.
    producer = Producer({**config, "error_cb": errors.append})
    producer.produce(topic, b"hello", on_delivery=lambda error, _: outcomes.append(error))
    eventually(lambda: producer.poll(0) >= 0 and (errors or outcomes), "a delivery or an error")
    if errors:
        raise KafkaException(errors[0])
    expect(outcomes, [None])
    consumer = Consumer({**config, "group.id": topic, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    expect(consumer.poll(TIMEOUT_S).value(), b"hello")
    consumer.close()


def checks_for(folder):
    password = (folder / "password").read_text()
    tls = {"bootstrap.servers": (folder / "kafka").read_text(), "ssl.ca.location": str(folder / "ca.crt")}
    keys = {"ssl.certificate.location": str(folder / "ann.crt"), "ssl.key.location": str(folder / "ann.key")}

    def sasl(mechanism, password, **more):
        login = {"sasl.mechanism": mechanism, "sasl.username": "ann", "sasl.password": password}
        return partial(round_trip, {**tls, "security.protocol": "SASL_SSL", **login, **more})

    mechanisms = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
    distrustful = sasl("PLAIN", password, **{"ssl.ca.location": str(folder / "other-ca.crt")})
    return [
        *(("logins", name, sasl(name, password)) for name in mechanisms),
        ("logins", "a certificate", partial(round_trip, {**tls, "security.protocol": "SSL", **keys})),
        *(("refusals", f"{name} with a wrong password", refused("_AUTHENTICATION", sasl(name, "x"))) for name in mechanisms),
        ("refusals", "an untrusted authority", refused("certificate verify failed", distrustful)),
    ]
