"""pika's blocking connection, as RabbitMQ's tutorials use it."""

from datetime import datetime, timezone
from decimal import Decimal

import pika
from checklist import Checklist, expect_failure
from harness import TIMEOUT_S, eventually, expect, run_all, unique
from pika import BasicProperties
from pika.exceptions import ChannelClosedByBroker, NackError, UnroutableError

checks = Checklist()
check = checks.check


class Scene:
    """One connection, with a confirming channel, that deletes its queues at the end."""

    def __init__(self, url):
        self.connection = pika.BlockingConnection(pika.URLParameters(url))
        self.channel = self.connection.channel()
        self.channel.confirm_delivery()
        self._queues = []

    def queue(self, arguments=None):
        self._queues.append(unique("pika"))
        return self.channel.queue_declare(self._queues[-1], durable=True, arguments=arguments).method.queue

    def exchange(self, kind):
        name = unique("pika")
        self.channel.exchange_declare(name, kind, auto_delete=True)
        return name

    def send(self, queue, body, **properties):
        self.channel.basic_publish("", queue, body, BasicProperties(**properties))

    def take(self, queue, count, **options):
        deliveries = self.channel.consume(queue, inactivity_timeout=TIMEOUT_S, **options)
        taken = [next(deliveries) for _ in range(count)]
        self.channel.cancel()
        return taken

    def drain(self, queue):
        return list(iter(lambda: self.channel.basic_get(queue, auto_ack=True)[2], None))

    def wait_for(self, condition, what):
        eventually(lambda: self.connection.process_data_events() or condition(), what)

    def close(self):
        channel = self.connection.channel()
        for queue in self._queues:
            channel.queue_delete(queue)
        self.connection.close()


@check("publish")
def properties_and_field_types_come_back(scene):
    queue = scene.queue()
    when = datetime(2024, 5, 6, tzinfo=timezone.utc)
    headers = {"text": "é", "big": 2**40, "price": Decimal("1.25"), "at": when, "list": [1, None], "map": {"a": True}}
    sent = {"content_type": "text/plain", "delivery_mode": 2, "user_id": "guest", "timestamp": 17, "headers": headers}
    body = bytes(range(256)) * 2000
    scene.send(queue, body, **sent)
    [(_, properties, received)] = scene.take(queue, 1)
    expect((vars(properties), received), (vars(BasicProperties(**sent)), body))


@check("publish")
def an_unroutable_mandatory_message_is_returned(scene):
    error = expect_failure(UnroutableError, lambda: scene.channel.basic_publish("", unique("no"), b"x", mandatory=True))
    expect([(each.method.reply_code, each.body) for each in error.messages], [(312, b"x")])


@check("publish")
def a_full_queue_nacks(scene):
    queue = scene.queue({"x-max-length": 1, "x-overflow": "reject-publish"})
    scene.send(queue, b"kept")
    expect_failure(NackError, lambda: scene.send(queue, b"refused"))
    expect(scene.drain(queue), [b"kept"])


@check("publish")
def only_a_committed_transaction_is_seen(scene):
    queue, channel = scene.queue(), scene.connection.channel()
    channel.tx_select()
    for body, end in [(b"dropped", channel.tx_rollback), (b"kept", channel.tx_commit)]:
        channel.basic_publish("", queue, body)
        end()
    expect(scene.drain(queue), [b"kept"])


@check("routing")
def topics_route_through_a_bound_exchange(scene):
    outer, inner, queue = scene.exchange("topic"), scene.exchange("fanout"), scene.queue()
    scene.channel.exchange_bind(inner, outer, "*.error.#")
    scene.channel.queue_bind(queue, inner)
    for key in ["db.error", "db.info", "web.error.disk"]:
        scene.channel.basic_publish(outer, key, key)
    expect(scene.drain(queue), [b"db.error", b"web.error.disk"])


@check("routing")
def an_inequivalent_declare_closes_only_the_channel(scene):
    queue = scene.queue({"x-message-ttl": 5000})
    error = expect_failure(ChannelClosedByBroker, lambda: scene.connection.channel().queue_declare(queue, durable=True))
    expect((error.reply_code, "inequivalent arg 'x-message-ttl'" in error.reply_text), (406, True))
    expect(scene.drain(queue), [])


@check("consume")
def work_left_by_a_closed_channel_is_redelivered(scene):
    queue, worker, held = scene.queue(), scene.connection.channel(), []
    for body in [b"a", b"b"]:
        scene.send(queue, body)
    worker.basic_qos(prefetch_count=1)
    worker.basic_consume(queue, lambda *delivery: held.append(delivery))
    scene.wait_for(lambda: held, "a delivery")
    expect(scene.drain(queue), [b"b"])
    worker.close()
    expect([(body, method.redelivered) for method, _, body in scene.take(queue, 1)], [(b"a", True)])


@check("consume")
def deleting_a_queue_cancels_its_consumer(scene):
    queue, cancels = scene.queue(), []
    scene.channel.add_on_cancel_callback(lambda frame: cancels.append(frame.method.consumer_tag))
    tag = scene.channel.basic_consume(queue, print)
    scene.connection.channel().queue_delete(queue)
    scene.wait_for(lambda: cancels == [tag], "the cancel")


@check("RPC")
def direct_reply_to(scene):
    queue, client, replies = scene.queue(), scene.connection.channel(), []
    client.basic_consume("amq.rabbitmq.reply-to", lambda *delivery: replies.append(delivery[3]), auto_ack=True)
    client.basic_publish("", queue, b"ping", BasicProperties(reply_to="amq.rabbitmq.reply-to"))
    [(_, properties, body)] = scene.take(queue, 1)
    scene.send(properties.reply_to, body.upper())
    scene.wait_for(lambda: replies == [b"PING"], "the reply")


@check("queues")
def a_retry_loop_counts_its_deaths(scene):
    waiting = unique("pika")
    work = scene.queue({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": waiting})
    back = {"x-message-ttl": 20, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": work}
    scene.channel.queue_declare(waiting, exclusive=True, arguments=back)
    scene.send(work, b"job")
    for _ in range(3):
        [(method, properties, _)] = scene.take(work, 1)
        scene.channel.basic_reject(method.delivery_tag, requeue=False)
    deaths = [(death["queue"], death["reason"], death["count"]) for death in properties.headers["x-death"]]
    expect(deaths, [(waiting, "expired", 2), (work, "rejected", 2)])


@check("queues")
def higher_priorities_come_first(scene):
    queue = scene.queue({"x-max-priority": 5})
    for body, priority in [(b"low", 1), (b"top", 5), (b"none", None), (b"above", 9)]:
        scene.send(queue, body, priority=priority)
    expect(scene.drain(queue), [b"top", b"above", b"low", b"none"])


@check("queues")
def a_stream_is_read_from_an_offset(scene):
    queue = scene.queue({"x-queue-type": "stream"})
    for body in [b"a", b"b", b"c"]:
        scene.send(queue, body)
    scene.channel.basic_qos(prefetch_count=10)
    taken = scene.take(queue, 2, arguments={"x-stream-offset": 1})
    expect([(properties.headers["x-stream-offset"], body) for _, properties, body in taken], [(1, b"b"), (2, b"c")])


def main(url):
    def in_scene(function):
        scene = Scene(url)
        function(scene)
        scene.close()

    run_all(pika.__version__, checks.run_by(in_scene))
