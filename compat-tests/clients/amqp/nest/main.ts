// Usage: main.ts CLIENT URL. Prints the lines that ../../results.ts reads.
import 'reflect-metadata';
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  type ClientProxy,
  ClientProxyFactory,
  Ctx,
  EventPattern,
  MessagePattern,
  Payload,
  type RmqContext,
  type RmqOptions,
  RpcException,
  Transport,
} from '@nestjs/microservices';
import { firstValueFrom, lastValueFrom, type Observable, ReplaySubject, range, take, timeout, toArray } from 'rxjs';
import manifest from './package.json' with { type: 'json' };

const TIMEOUT_MS = 60_000;

type Check = [area: string, name: string, options: RmqOptions['options'], run: (client: ClientProxy) => Promise<void>];

let events = new ReplaySubject<unknown>();

@Controller()
class Handlers {
  @MessagePattern('double')
  double(value: number): number {
    if (value < 0) throw new RpcException('negative');
    return value * 2;
  }

  @MessagePattern('count')
  count(length: number): Observable<number> {
    return range(length);
  }

  @EventPattern('order.*')
  order(@Ctx() context: RmqContext): void {
    events.next(context.getPattern());
  }

  @EventPattern('job')
  job(@Payload() payload: string, @Ctx() context: RmqContext): void {
    const [channel, message] = [context.getChannelRef(), context.getMessage()];
    events.next([payload, message.fields.redelivered]);
    if (message.fields.redelivered) channel.ack(message);
    else channel.nack(message);
  }
}

@Module({ controllers: [Handlers] })
class Service {}

const all = <T>(values: Observable<T>): Promise<T[]> => lastValueFrom(values.pipe(timeout(TIMEOUT_MS), toArray()));

async function requests(client: ClientProxy): Promise<void> {
  const answers = await Promise.all([1, 2, 3].map((value) => all(client.send('double', value))));
  assert.deepEqual(answers, [[2], [4], [6]]);
  assert.deepEqual(await all(client.send('count', 3)), [0, 1, 2]);
  await assert.rejects(all(client.send('double', -1)), { message: 'negative' });
}

async function requeuedEvents(client: ClientProxy): Promise<void> {
  for (const payload of ['a', 'b']) await firstValueFrom(client.emit('job', payload));
  assert.deepEqual((await all(events.pipe(take(4)))).flat(), ['a', false, 'a', true, 'b', false, 'b', true]);
}

async function wildcardEvents(client: ClientProxy): Promise<void> {
  for (const pattern of ['order.new', 'user.new', 'order.paid']) await firstValueFrom(client.emit(pattern, {}));
  assert.deepEqual(await all(events.pipe(take(2))), ['order.new', 'order.paid']);
}

const CHECKS: Check[] = [
  ['RPC', 'answers, streams and errors, on a transient queue', { queueOptions: { durable: false } }, requests],
  ['RPC', 'the same on a quorum queue', { queueOptions: { arguments: { 'x-queue-type': 'quorum' } } }, requests],
  ['consume', 'a nacked event returns', { noAck: false, prefetchCount: 1, persistent: true }, requeuedEvents],
  ['routing', 'events match wildcards', { wildcards: true, exchange: 'amq.topic' }, wildcardEvents],
];

async function runCheck(url: string, [, , settings, run]: Check): Promise<void> {
  events = new ReplaySubject();
  const queue = `nest-${randomUUID()}`;
  const transport = Transport.RMQ;
  const options = { urls: [url], queue, ...settings };
  const service = await NestFactory.createMicroservice(Service, { transport, options, logger: ['error'] });
  await service.listen();
  // The client would apply `noAck` to its replies, which direct reply-to refuses.
  const client = ClientProxyFactory.create({ transport, options: { ...options, noAck: true } });
  try {
    await run(client);
  } finally {
    await service.close();
    const channel = client.unwrap().createChannel();
    await channel.waitForConnect();
    await channel.deleteQueue(queue);
    await client.close();
  }
}

console.log(['plan', manifest.dependencies['@nestjs/microservices'], CHECKS.length].join('\t'));
for (const check of CHECKS) {
  const title = check.slice(0, 2).join('\t');
  await runCheck(String(process.argv[3]), check).then(
    () => console.log(`pass\t${title}`),
    (error) => console.log(`fail\t${title}\t${String(error).replace(/\s+/g, ' ')}`),
  );
}
// A failed check may leave a connection that is still being retried.
process.exit(0);
