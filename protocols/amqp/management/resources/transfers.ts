import type { HttpResponse } from '../../../http.ts';
import type { Queue } from '../../queues/queue.ts';
import { AmqpError } from '../../wire/errors.ts';
import type { Content } from '../../wire/frames.ts';
import type { Call } from '../call.ts';
import { badRequest, found } from '../errors.ts';
import { Fields } from '../fields.ts';
import { MAX_UPLOAD_BYTES } from '../limits.ts';
import { json, type Route, route, withOptions } from '../route.ts';
import { checkRoom } from '../sending.ts';
import { Transfer } from '../transfer/transfer.ts';
import { decodeTransfer } from '../transfer/transfer-format.ts';

/** As with an import, an administrator needs no permission in the virtual host. */
function queueOf(call: Call): Queue {
  const queue = found(call.anyHost().findQueue(call.parameter('name')));
  if (queue.owner) throw queue.locked();
  return queue;
}

const transferOf = (call: Call): Transfer => Transfer.into(queueOf(call), call.server.maxBodyBytes);

function messagesIn(bytes: Buffer, maxBodyBytes: number): Content[] {
  try {
    const messages = decodeTransfer(bytes);
    const large = messages.find(({ body }) => body.length > maxBodyBytes);
    if (large) throw badRequest(`a message has ${large.body.length} bytes, and the broker takes ${maxBodyBytes}`);
    return messages;
  } catch (error) {
    throw error instanceof AmqpError ? badRequest(`the batch is malformed: ${error.message}`) : error;
  }
}

async function store(call: Call): Promise<HttpResponse> {
  const bytes = await call.bytes();
  const [queue, query] = [queueOf(call), new Fields(Object.fromEntries(call.query))];
  const after = query.integer('after', { min: 0 });
  const fingerprint = query.name('fingerprint', '') || null;
  if (queue.type === 'stream') throw badRequest(`${queue.description} is a stream`);
  if ([...queue.consumers].some(({ options }) => options.tag === call.query.get('consumer'))) {
    throw badRequest('the source and the target are one queue');
  }
  const messages = messagesIn(bytes, call.server.maxBodyBytes);
  checkRoom(call.broker);
  call.broker.alarms.noteIncoming(bytes.length);
  const outcome = await transferOf(call).store({ messages, after, fingerprint });
  if (after === 0 && outcome.stored.length > 0) {
    const fields = { user: call.caller.principal.name, vhost: call.parameter('vhost'), queue: queue.name };
    call.request.logger.info(fields, 'a drain has begun to write');
  }
  return json(outcome);
}

async function spendReceipt(call: Call): Promise<HttpResponse> {
  const fingerprint = (await call.body()).name('fingerprint');
  return json(await transferOf(call).spendReceipt(fingerprint));
}

export const transferRoutes: readonly Route[] = withOptions(
  { maxBodyBytes: MAX_UPLOAD_BYTES },
  route('GET /migration/queues/{vhost}/{name}', 'administrator', 'How far a drain has come', async (call) =>
    json(await transferOf(call).state()),
  ),
  route('POST /migration/queues/{vhost}/{name}', 'administrator', "Stores a batch of a drain's messages", store),
  route('POST /migration/queues/{vhost}/{name}/receipt', 'administrator', 'Lets a drain acknowledge it', spendReceipt),
);
