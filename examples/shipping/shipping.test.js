import assert from 'node:assert/strict';
import { after, afterEach, beforeEach, mock, test } from 'node:test';
import { startTestBroker } from 'headrace/testing';
import { startShipping } from './shipping.js';

const broker = await startTestBroker();
const [orders, shipments] = [broker.topic('orders'), broker.topic('shipments')];
const [bookings, retries, failures] = ['bookings', 'bookings.retry', 'bookings.failed'].map((name) =>
  broker.queue(name),
);
const carrierIsDown = () => Promise.reject(new Error('the carrier is down'));
let book;
let service;

beforeEach(async () => {
  await broker.reset();
  await Promise.all([orders.create({ partitions: 3 }), shipments.create()]);
  book = mock.fn(async ({ id }) => `TRACK-${id}`);
  service = await startShipping(broker.env, { book });
});
afterEach(() => service.stop());
after(() => broker.stop());

/** Resolves to all that has been announced, once the service has nothing left to do. */
async function announced() {
  await broker.group('shipping').waitUntilCaughtUp();
  await bookings.waitUntilDrained();
  return (await shipments.messages()).map(({ json }) => json);
}

test('a lost reply announces a shipment once', async () => {
  const lostReply = await broker.fault({ effect: 'drop-reply', request: 'Produce', topic: 'shipments' });
  await orders.seed([{ json: { id: 'A1' } }]);

  assert.deepEqual(await announced(), [{ order: 'A1', tracking: 'TRACK-A1' }]);
  assert.equal(await lostReply.fired(), 1);
});

test('an order that the queue refuses is not lost', async () => {
  const refusal = await broker.fault({ effect: 'nack', queue: 'bookings' });
  await orders.seed([{ json: { id: 'A1' } }]);

  assert.deepEqual(await announced(), [{ order: 'A1', tracking: 'TRACK-A1' }]);
  assert.equal(await refusal.fired(), 1);
});

test('a failed booking is tried again after 30 minutes, and no sooner', async () => {
  book.mock.mockImplementationOnce(carrierIsDown);
  await orders.seed([{ json: { id: 'A1' } }]);
  await retries.waitForMessages(1);

  await broker.clock.advance('29m');
  assert.deepEqual(await announced(), []);
  await broker.clock.advance('1m');
  assert.deepEqual(await announced(), [{ order: 'A1', tracking: 'TRACK-A1' }]);
});

test('the third failure sets a booking aside', async () => {
  book.mock.mockImplementation(carrierIsDown);
  await bookings.seed([{ json: { id: 'A1' } }]);
  for (let retry = 0; retry < 2; retry++) {
    await retries.waitForMessages(1);
    await broker.clock.advance('30m');
  }

  const [failed] = await failures.waitForMessages(1);
  assert.deepEqual(failed.json, { id: 'A1' });
  assert.equal(book.mock.callCount(), 3);
});
