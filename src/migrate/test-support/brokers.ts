import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import amqplib from 'amqplib';
import { ManagementClient } from '../../../compat-tests/amqp/test-support/management-client.ts';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { startBroker } from '../../index.ts';

export const numbered = (count, prefix = '') => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

/** A broker for the length of a test, with a client of each kind. */
export async function startSide(t, options = {}) {
  const broker = await startBroker({ logLevel: 'silent', ...options });
  const connection = await amqplib.connect(broker.endpoints.amqp);
  connection.on('error', () => {});
  const channel = await connection.createConfirmChannel();
  t.teardown(() => broker.stop());
  const send = (queue, bodies, properties = {}) => {
    for (const body of bodies) channel.sendToQueue(queue, Buffer.from(body), properties);
    return channel.waitForConfirms();
  };
  const depth = async (queue) => (await channel.checkQueue(queue)).messageCount;
  const takeAll = async (queue) => {
    const [count, messages] = [await depth(queue), []];
    const { consumerTag } = await channel.consume(queue, (message) => messages.push(message), { noAck: true });
    await eventually(() => messages.length >= count, `${count} messages of ${queue}`, { intervalMs: 2 });
    await channel.cancel(consumerTag);
    return messages;
  };
  const bodies = async (queue) => (await takeAll(queue)).map(({ content }) => content.toString());
  const { endpoints, stop } = broker;
  return {
    endpoints,
    stop,
    api: new ManagementClient(endpoints.http),
    connection,
    channel,
    send,
    depth,
    takeAll,
    bodies,
  };
}

/**
 * Stands before an HTTP port. `onBatch` gets the number of each batch of a drain once the broker has answered it, and the
 * answer is dropped if it resolves to true: to both brokers that is a drain which died at the worst moment.
 * With another `pattern` it watches those requests in place of the batches.
 */
export async function interpose(t, url, onBatch, pattern = /\?after=/) {
  let batches = 0;
  const server = createServer((incoming, outgoing) => {
    const { method, headers } = incoming;
    const onward = request(`${url}${incoming.url}`, { method, headers, agent: false }, async (answer) => {
      const body = await buffer(answer);
      if (pattern.test(incoming.url) && (await onBatch(++batches)) === true) outgoing.destroy();
      else outgoing.writeHead(answer.statusCode).end(body);
    });
    incoming.pipe(onward);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
