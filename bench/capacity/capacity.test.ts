import t from 'tap';
import { growth } from './census.ts';
import { NumberedMessages } from './numbered-messages.ts';
import { hasFailed, renderScenario } from './outcome.ts';
import { isMissed } from './scenario.ts';
import { Timetable } from './timetable.ts';

t.test('a numbered message is known by its body, unless that has changed', async (t) => {
  const messages = new NumberedMessages(10_000);
  const identify = (body: Buffer) => messages.identify(body, 0, body.length);
  t.equal(identify(messages.body(9999)), 9999);
  t.throws(() => identify(messages.body(7).fill(0, 50)), /not what was sent/, 'a changed body');
  t.throws(() => identify(messages.body(7).subarray(0, 99)), /not what was sent/, 'a short body');
  t.throws(() => identify(messages.body(10_000)), /not what was sent/, 'one that was never sent');
});

t.test('the check of delayed messages', async (t) => {
  const timetable = new Timetable(3, 5000, 1000);
  t.throws(() => timetable.record(1, timetable.dueMs(1) - 1), /1 ms early/);
  timetable.record(1, timetable.dueMs(1));
  timetable.record(0, timetable.dueMs(0) + 7);
  timetable.record(0, timetable.dueMs(0) + 99);
  t.throws(() => timetable.lateness(), /1 items did not arrive/, 'a repeat does not stand in for a lost message');
  timetable.record(2, timetable.dueMs(2) + 20);
  t.same({ ...timetable.lateness(), repeats: timetable.repeats }, { medianMs: 7, maxMs: 20, repeats: 1 });
});

t.test('the leak check fails on each kind of thing left behind', async (t) => {
  const before = { files: 5, descriptors: 20, keys: 9, bytes: 1e6, heapBytes: 1e7, bufferBytes: 1e6 };
  const missed = (change: object) => growth('Round', before, { ...before, ...change }).filter(isMissed).length;
  t.equal(missed({}), 0);
  const leaks = { files: 10, descriptors: 21, keys: 10, bytes: 4e6, heapBytes: 1.04e7, bufferBytes: 3e6 };
  for (const [measure, value] of Object.entries(leaks)) t.equal(missed({ [measure]: value }), 1, measure);
});

t.test('Headrace fails by passing a limit, and any broker by an error', async (t) => {
  const findings = [{ title: 'Memory', value: 201, limit: 200 }];
  const ours = { broker: { name: 'headrace', title: 'Headrace' }, findings } as const;
  const theirs = { broker: { name: 'rabbitmq', title: 'RabbitMQ' }, findings } as const;
  t.same([ours, theirs, { ...theirs, failure: 'lost' }].map(hasFailed), [true, false, true]);
  t.match(renderScenario('Backlog', [ours, theirs]), '| Memory | **201, over the limit** | 201 | 200 |');
});
