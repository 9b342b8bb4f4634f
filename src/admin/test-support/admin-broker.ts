import kafkajs from 'kafkajs';
import type { Test } from 'tap';
import { loginOf, startGuarded } from '../../../compat-tests/access/test-support/guarded-broker.ts';
import type { BrokerOptions } from '../../config/broker-options.ts';
import { checkedClient } from './checked-client.ts';

export const KAFKA = 'public/default';
export const topicTarget = (name: string) => ({ kind: 'topic', scope: KAFKA, name });
export const queue = (name: string) => ({ kind: 'queue', scope: '/', name });
export const group = (name: string) => ({ kind: 'group', scope: KAFKA, name });
export const valued = (...values: string[]) => values.map((value) => ({ value }));
export const valuesOf = ({ messages }) => messages.map(({ value }) => value.data);
export const namesOf = ({ items }) => items.map(({ name }) => name);

/** A broker that makes every client log in, with clients for its administrator. */
export async function startAdministered(t: Test, options: BrokerOptions = {}) {
  const broker = await startGuarded(t, { profile: 'test', ...options });
  const as = (user: string, headers = {}) => checkedClient(broker.endpoints.http, loginOf(user), headers);
  const kafka = (user = 'admin') =>
    new kafkajs.Kafka({
      clientId: 'a-kafka-client',
      brokers: [broker.endpoints.kafka],
      logLevel: kafkajs.logLevel.NOTHING,
      sasl: { mechanism: 'plain', ...loginOf(user) },
      connectionTimeout: 10_000,
    });
  return { ...broker, as, admin: as('admin'), kafka };
}

/** Connects a kafkajs client until the test ends. */
export async function connected<Client extends { connect(): Promise<void>; disconnect(): Promise<void> }>(
  t: Test,
  client: Client,
): Promise<Client> {
  await client.connect();
  t.teardown(() => client.disconnect());
  return client;
}
