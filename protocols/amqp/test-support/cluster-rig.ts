import type { Test } from 'tap';
import type { BrokerOptions } from '../../../src/config/broker-options.ts';
import { InProcessCluster, type Member } from '../../../src/test-support/in-process-cluster.ts';
import { connect, until } from './harness.ts';

type Client = Awaited<ReturnType<typeof connect>>;

/** Brokers in this process, with the owner of `/` and one that relays to it. */
export async function startCluster(t: Test, brokerCount = 2, options: BrokerOptions = {}) {
  const cluster = await InProcessCluster.start(brokerCount, { bundles: 6, ...options });
  t.teardown(() => cluster.stop());
  const owner = cluster.ownerOf('amqp:/');
  return { cluster, owner, other: cluster.members.find((member) => member !== owner) as Member };
}

/** `closed` resolves to the error that ended the connection. */
export async function connectTo({ endpoints }: Member, path = '', login = 'guest:guest') {
  const client = await connect(`${endpoints.amqp.replace('//', `//${login}@`)}${path}`);
  return { ...client, closed: new Promise<Error>((resolve) => client.connection.once('close', resolve)) };
}

export function api({ endpoints }: Member, method: string, path: string, body?: object): Promise<Response> {
  const headers = { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' };
  return fetch(`${endpoints.http}/api${path}`, { method, headers, body: body && JSON.stringify(body) });
}

/** Resolves to whether the persistent message was confirmed. */
export function send({ channel }: Client, queue: string, body: string | Buffer, options = {}): Promise<boolean> {
  return new Promise((resolve) =>
    channel.sendToQueue(queue, Buffer.from(body), { persistent: true, ...options }, (error) => resolve(!error)),
  );
}

export async function depthOf({ channel }: Client, queue: string): Promise<number> {
  return (await channel.checkQueue(queue)).messageCount;
}

/** Takes what the queue holds, once that is at least `count` messages. */
export async function take({ channel }: Client, queue: string, count = 0): Promise<string[]> {
  const bodies: string[] = [];
  await until(async () => {
    for (let next = await channel.get(queue); next; next = await channel.get(queue)) {
      bodies.push(next.content.toString());
      channel.ack(next);
    }
    return bodies.length >= count;
  });
  return bodies;
}
