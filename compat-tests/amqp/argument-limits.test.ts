import t from 'tap';
import { useAmqp } from './test-support/fixture.ts';
import { publish } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';

const TEN_YEARS_MS = 315_360_000_000;
const amqp = await useAmqp(t);

t.test('an argument is accepted up to its limit, and refused beyond it or in another type', async (t) => {
  const connection = await amqp.connect(t);
  const declare = (name: string, value: unknown) =>
    refusal(connection, (channel) => amqp.queue(t, channel, { arguments: { [name]: value } }));
  for (const [name, limit] of Object.entries({ 'x-max-priority': 255, 'x-message-ttl': TEN_YEARS_MS })) {
    t.equal(await declare(name, limit), 'accepted');
    for (const value of [limit + 1, -1, 'text']) {
      t.match(await declare(name, value), `406 queue.declare: PRECONDITION_FAILED - invalid arg '${name}'`);
    }
  }
  t.match(await declare('x-queue-type', 'sideways'), /^406 queue\.declare: PRECONDITION_FAILED - .*sideways/);
});

t.test("a message's expiration has the same limit as a queue's TTL", async (t) => {
  const connection = await amqp.connect(t);
  const send = (expiration: number) => refusal(connection, (channel) => publish(channel, ['', ''], '', { expiration }));
  t.equal(await send(TEN_YEARS_MS), 'accepted');
  t.match(await send(TEN_YEARS_MS + 1), /^406 basic\.publish: PRECONDITION_FAILED - invalid expiration/);
});
