import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import t from 'tap';
import { lendingSocket } from './lending-socket.ts';

t.test('a lending socket reads into one buffer, answers, and counts towards its server until it closes', async (t) => {
  const server = createServer({ pauseOnConnect: true }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const client = connect(server.address().port, '127.0.0.1');
  const [accepted] = await once(server, 'connection');
  const socket = lendingSocket(accepted);
  t.equal(socket.remoteAddress, '127.0.0.1');
  const memories = new Set();
  socket.on('data', (chunk) => {
    memories.add(chunk.buffer);
    socket.write(chunk.toString().toUpperCase());
  });
  socket.resume();
  for (const text of ['one', 'two']) {
    client.write(text);
    t.equal(String(await once(client, 'data')), text.toUpperCase());
  }
  t.equal(memories.size, 1, 'fails if Node has changed its private handle, and every read allocates again');
  const count = () => new Promise((resolve) => server.getConnections((_, connections) => resolve(connections)));
  t.equal(await count(), 1);
  client.end();
  await once(socket, 'close');
  t.equal(await count(), 0);
  await once(server.close(), 'close');
});
