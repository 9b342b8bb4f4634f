"""RabbitMQ's command-line tool for the management API. Each check has a virtual host to itself."""

import json
import os
import subprocess
import sys
from tempfile import NamedTemporaryFile
from urllib.parse import urlsplit

import pika
from checklist import Checklist, expect_failure
from harness import TIMEOUT_S, eventually, expect, run_all, unique
from pika.exceptions import ChannelClosedByBroker

checks = Checklist()
check = checks.check


class Refused(Exception):
    pass


class Admin:
    def __init__(self, tool, url):
        http = urlsplit(os.environ["AMQP_MANAGEMENT_URL"])
        self.vhost = unique("admin")
        self._command = [sys.executable, tool, "--host", http.hostname, "--port", str(http.port)]
        self._url = url

    def __call__(self, *words, **fields):
        pairs = [f"{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in fields.items()]
        command = [*self._command, "--vhost", self.vhost, "--format", "raw_json", *words, *pairs]
        ended = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S, stdin=subprocess.DEVNULL)
        if ended.returncode != 0:
            raise Refused(f"{words}: {ended.stdout}{ended.stderr}")
        return ended.stdout.strip()

    def rows(self, kind, *columns):
        # RabbitMQ gives [] for a row whose columns it has not sampled yet.
        rows = map(dict, json.loads(self("list", kind, *columns)))
        return [tuple(row.get(column) for column in columns) for row in rows]

    def connect(self, user="guest", password="guest"):
        parameters = pika.URLParameters(self._url)
        parameters.virtual_host, parameters.credentials = self.vhost, pika.PlainCredentials(user, password)
        return pika.BlockingConnection(parameters)


@check("routing")
def declare_bind_publish_and_get(admin):
    admin("declare", "exchange", name="events", type="topic")
    admin("declare", "queue", name="a/b c")
    admin("declare", "binding", source="events", destination="a/b c", routing_key="order.*")
    expect(admin("publish", exchange="events", routing_key="order.new", payload="é"), "Message published")
    expect(admin("publish", exchange="events", routing_key="other", payload="x"), "Message published but NOT routed")
    [message] = json.loads(admin("get", queue="a/b c", ackmode="ack_requeue_false"))
    expect((message["payload"], message["routing_key"], message["redelivered"]), ("é", "order.new", False))
    [key] = [key for source, key in admin.rows("bindings", "source", "properties_key") if source == "events"]
    admin("delete", "binding", source="events", destination="a/b c", destination_type="queue", properties_key=key)
    expect(admin.rows("bindings", "source"), [("",)])


@check("queues")
def queues_are_counted_purged_and_deleted(admin):
    admin("declare", "queue", name="jobs", queue_type="quorum")
    admin("publish", routing_key="jobs", payload="x")
    eventually(lambda: admin.rows("queues", "name", "type", "messages") == [("jobs", "quorum", 1)], "the count")
    admin("purge", "queue", name="jobs")
    expect(json.loads(admin("get", queue="jobs")), [])
    admin("delete", "queue", name="jobs")
    expect("Not found" in str(expect_failure(Refused, lambda: admin("delete", "queue", name="jobs"))), True)


@check("queues")
def a_policy_limits_a_queue(admin):
    admin("declare", "policy", name="short", pattern="^jobs$", definition={"max-length": 1}, **{"apply-to": "queues"})
    admin("declare", "queue", name="jobs")
    for payload in ["old", "new"]:
        admin("publish", routing_key="jobs", payload=payload)
    expect([message["payload"] for message in json.loads(admin("get", queue="jobs", count=5))], ["new"])
    eventually(lambda: admin.rows("queues", "policy") == [("short",)], "the policy's name")


@check("admin")
def a_new_user_has_only_the_permissions_given(admin):
    user = unique("user")
    admin("declare", "user", name=user, password="secret", tags="")
    try:
        admin("declare", "permission", vhost=admin.vhost, user=user, configure="^mine$", write="", read="")
        with admin.connect(user, "secret") as connection:
            channel = connection.channel()
            channel.queue_declare("mine", durable=True)
            expect(expect_failure(ChannelClosedByBroker, lambda: channel.queue_declare("other")).reply_code, 403)
    finally:
        admin("delete", "user", name=user)


@check("admin")
def a_connection_is_listed_and_closed(admin):
    channel = admin.connect().channel()
    channel.basic_consume(channel.queue_declare("", exclusive=True).method.queue, print, consumer_tag="watcher")
    eventually(lambda: admin.rows("consumers", "consumer_tag") == [("watcher",)], "the consumer")
    eventually(lambda: admin.rows("channels", "consumer_count") == [(1,)], "the channel")
    eventually(lambda: admin.rows("connections", "user") == [("guest",)], "the connection")
    [(name,)] = admin.rows("connections", "name")
    admin("close", "connection", name=name)
    expect(expect_failure(pika.exceptions.ConnectionClosedByBroker, channel.start_consuming).reply_code, 320)


@check("admin")
def exported_definitions_restore_a_queue(admin):
    admin("declare", "queue", name="jobs", arguments={"x-message-ttl": 5000})
    with NamedTemporaryFile() as file:
        admin("export", file.name)
        admin("delete", "queue", name="jobs")
        admin("import", file.name)
    [(arguments,)] = admin.rows("queues", "arguments")
    expect(arguments["x-message-ttl"], 5000)


@check("admin")
def the_overview_names_a_running_node(admin):
    [overview] = json.loads(admin("show", "overview", "node", "object_totals"))
    nodes = dict(admin.rows("nodes", "name", "running"))
    expect((overview["node"] in nodes, set(nodes.values())), (True, {True}))
    expect((admin.vhost,) in admin.rows("vhosts", "name"), True)


def main(tool, url):
    def in_own_virtual_host(function):
        admin = Admin(tool, url)
        admin("declare", "vhost", name=admin.vhost)
        try:
            function(admin)
        finally:
            admin("delete", "vhost", name=admin.vhost)

    run_all(Admin(tool, url)("--version").split()[-1], checks.run_by(in_own_virtual_host))
