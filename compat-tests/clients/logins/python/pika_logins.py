"""pika over TLS."""

import ssl
from urllib.parse import urlparse

import pika

from harness import expect, unique
from refusal import refused


def checks_for(folder):
    url = urlparse((folder / "amqp").read_text())
    ann = pika.PlainCredentials("ann", (folder / "password").read_text())

    def round_trip(credentials, authority="ca.crt"):
        context = ssl.create_default_context(cafile=folder / authority)
        if isinstance(credentials, pika.credentials.ExternalCredentials):
            context.load_cert_chain(folder / "ann.crt", folder / "ann.key")
        options = pika.SSLOptions(context, url.hostname)
        parameters = pika.ConnectionParameters(url.hostname, url.port, credentials=credentials, ssl_options=options)
        with pika.BlockingConnection(parameters) as connection:
            channel = connection.channel()
            queue = channel.queue_declare(unique("ann"), exclusive=True).method.queue
            channel.confirm_delivery()
            channel.basic_publish("", queue, b"hello")
            expect(channel.basic_get(queue)[2], b"hello")

    return [
        ("logins", "PLAIN", lambda: round_trip(ann)),
        ("logins", "EXTERNAL", lambda: round_trip(pika.credentials.ExternalCredentials())),
        ("refusals", "a wrong password", refused("ACCESS_REFUSED", lambda: round_trip(pika.PlainCredentials("ann", "x")))),
        ("refusals", "an untrusted authority", refused("CERTIFICATE_VERIFY_FAILED", lambda: round_trip(ann, "other-ca.crt"))),
    ]
