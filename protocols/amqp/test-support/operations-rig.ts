import type { Test } from 'tap';
import type { BacklogSource } from '../../../broker/operations/backlog-source.ts';
import type { MessageQuery } from '../../../broker/operations/messages.ts';
import type { NewMessage, PublishTarget } from '../../../broker/operations/publish-target.ts';
import { ManualClock } from '../../../storage/test-support/manual-clock.ts';
import type { BrokerView } from '../../handler.ts';
import { connect, startHandler } from './harness.ts';

/** A backlog source and the publish targets, as the broker itself uses them in the virtual host `/`. */
export async function operate({ operations }: BrokerView, kind = 'queue') {
  const source = (await operations.backlogs.get(kind)) as Required<BacklogSource>;
  const id = (name: string) => ({ kind, scope: '/', name });
  const page = (name: string, query: Partial<MessageQuery> = {}) =>
    source.peek('broker', id(name), { limit: 100, maxValueBytes: 100, ...query });
  const peek = async (name: string, query: Partial<MessageQuery> = {}) => (await page(name, query)).messages;
  return {
    source,
    id,
    page,
    peek,
    describe: (name: string) => source.describe('broker', id(name)),
    bodies: async (name: string, query: Partial<MessageQuery> = {}) =>
      (await peek(name, query)).map(({ value }) => String(value)),
    idsOf: async (name: string, ...bodies: string[]) =>
      (await peek(name)).filter(({ value }) => bodies.includes(String(value))).map((each) => each.id),
    async publish(targetKind: string, name: string, ...messages: (string | Partial<NewMessage>)[]) {
      const target = (await operations.targets.get(targetKind)) as PublishTarget;
      const whole = messages.map((each) => ({
        key: null,
        value: null,
        headers: [],
        ...(typeof each === 'string' ? { value: Buffer.from(each) } : each),
      }));
      return target.publish('broker', targetKind === 'topic' ? 'public/default' : '/', name, whole);
    },
  };
}

export async function startOperations(t: Test, kind = 'queue') {
  const messageClock = new ManualClock(Date.now());
  const rig = await startHandler(t, {}, { messageClock });
  const client = await connect(rig.url);
  return { ...rig, ...client, client, messageClock, ...(await operate(rig.view, kind)) };
}
