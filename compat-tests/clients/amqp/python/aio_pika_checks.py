"""aio-pika's robust connection and its ready-made patterns."""

import asyncio
from importlib.metadata import version
from urllib.parse import urlsplit

from aio_pika import Message, connect_robust
from aio_pika.exceptions import DeliveryError, PublishError
from aio_pika.patterns import RPC, Master
from checklist import Checklist
from harness import TIMEOUT_S, expect, run_all, unique

checks = Checklist()
check = checks.check


async def failure_of(awaitable):
    [outcome] = await asyncio.gather(awaitable, return_exceptions=True)
    return type(outcome)


async def inbox_of(queue, **options):
    inbox = asyncio.Queue()
    await queue.consume(inbox.put, **options)
    return inbox


@check("publish")
async def concurrent_publishes_are_confirmed_and_kept_in_order(connection, channel):
    queue = await channel.declare_queue(exclusive=True)
    bodies = [b"%d" % number for number in range(300)]
    await asyncio.gather(*(channel.default_exchange.publish(Message(body), queue.name) for body in bodies))
    await channel.set_qos(prefetch_count=10)
    async with queue.iterator() as messages:
        for body in bodies:
            async with (await anext(messages)).process() as message:
                expect(message.body, body)


@check("publish")
async def returns_and_nacks_raise(connection, _):
    channel = await connection.channel(on_return_raises=True)
    full = await channel.declare_queue(exclusive=True, arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
    expect(await failure_of(channel.default_exchange.publish(Message(b""), unique("no"))), PublishError)
    expect(await failure_of(channel.default_exchange.publish(Message(b""), full.name)), DeliveryError)


@check("publish")
async def a_transaction_rolls_back(connection, _):
    channel = await connection.channel(publisher_confirms=False)
    queue = await channel.declare_queue(exclusive=True)
    async with channel.transaction() as transaction:
        await channel.default_exchange.publish(Message(b"dropped"), queue.name)
        await transaction.rollback()
        await channel.default_exchange.publish(Message(b"kept"), queue.name)
    expect((await queue.get()).body, b"kept")


@check("routing")
async def an_alternate_exchange_takes_what_no_header_matches(connection, channel):
    spare = await channel.declare_exchange(unique("aio"), "fanout", auto_delete=True)
    arguments = {"alternate-exchange": spare.name}
    exchange = await channel.declare_exchange(unique("aio"), "headers", auto_delete=True, arguments=arguments)
    matched, rest = [await channel.declare_queue(exclusive=True) for _ in range(2)]
    await matched.bind(exchange, arguments={"x-match": "any", "format": "pdf", "pages": 1})
    await rest.bind(spare)
    for name in ["pdf", "png"]:
        await exchange.publish(Message(name.encode(), headers={"format": name}), "")
    expect([(await queue.get()).body for queue in (matched, rest)], [b"pdf", b"png"])


@check("RPC")
async def the_rpc_pattern_answers_and_reports_an_unknown_method(connection, channel):
    async def multiply(*, x, y):
        return x * y

    name = unique("aio")
    server, client = await RPC.create(channel), await RPC.create(await connection.channel())
    await server.register(name, multiply, auto_delete=True)
    expect(await asyncio.gather(*(client.call(name, {"x": x, "y": 3}) for x in range(4))), [0, 3, 6, 9])
    expect((await failure_of(client.call(unique("no")))).__name__, "MessageProcessError")


@check("consume")
async def the_master_pattern_hands_out_tasks(connection, channel):
    name, master, done = unique("aio"), Master(channel), asyncio.Queue()

    async def work(*, number):
        await done.put(number)

    await master.create_worker(name, work, auto_delete=True)
    for number in range(5):
        await master.create_task(name, {"number": number})
    expect(sorted([await done.get() for _ in range(5)]), list(range(5)))


@check("queues")
async def an_expired_message_is_dead_lettered(connection, channel):
    dead = await channel.declare_queue(exclusive=True)
    arguments = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead.name}
    queue = await channel.declare_queue(exclusive=True, arguments=arguments)
    await channel.default_exchange.publish(Message(b"late", expiration=0.05), queue.name)
    message = await (await inbox_of(dead)).get()
    [death] = message.headers["x-death"]
    expect((death["reason"], death["original-expiration"], message.expiration), ("expired", "50", None))


@check("recovery")
async def a_robust_connection_resumes_after_its_socket_is_cut(connection, channel):
    broker, sockets = urlsplit(str(connection.url)), []

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)

    async def relay(reader, writer):
        upstream_reader, upstream = await asyncio.open_connection(broker.hostname, broker.port)
        sockets.extend([writer, upstream])
        await asyncio.gather(pipe(reader, upstream), pipe(upstream_reader, writer), return_exceptions=True)

    port = (await asyncio.start_server(relay, "127.0.0.1", 0)).sockets[0].getsockname()[1]
    url = connection.url.with_host("127.0.0.1").with_port(port)
    async with await connect_robust(url, reconnect_interval=0.1) as fragile:
        queue = await (await fragile.channel()).declare_queue(unique("aio"), durable=True)
        inbox = await inbox_of(queue)
        await channel.default_exchange.publish(Message(b"held"), queue.name)
        await inbox.get()
        for socket in sockets:
            socket.transport.abort()
        again = await inbox.get()
        expect((again.body, again.redelivered), (b"held", True))
    await channel.queue_delete(queue.name)


def main(url):
    async def connected(function):
        async with await connect_robust(url) as connection:
            await asyncio.wait_for(function(connection, await connection.channel()), TIMEOUT_S)

    run_all(version("aio-pika"), checks.run_by(lambda function: asyncio.run(connected(function))))
