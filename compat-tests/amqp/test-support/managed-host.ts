import type { Test } from 'tap';
import { uniqueName } from '../../support/target.ts';
import type { AmqpFixture } from './fixture.ts';
import { type Answer, type ManagementClient, path } from './management-client.ts';

type Scope = Pick<Test, 'teardown'>;

/** An answer's status, error and reason, to compare in one assertion. */
export const refusal = ({ status, body }: Answer): unknown[] => [status, body.error, body.reason];

/** A virtual host of the test's own, so that listings hold nothing else. Its name needs no encoding. */
export async function managedHost(t: Scope, amqp: AmqpFixture) {
  const api = amqp.management;
  const vhost = await api.virtualHost(t);
  return {
    api,
    vhost,
    status: async (method: string, route: string, body?: unknown) => (await api.request(method, route, body)).status,
    declare: (queue: string, fields = {}) => api.put(path`/queues/${vhost}/${queue}`, { durable: true, ...fields }),
    publish: (queue: string, payload: string, fields = {}) =>
      api.request('POST', `/exchanges/${vhost}/amq.default/publish`, {
        routing_key: queue,
        properties: {},
        payload,
        payload_encoding: 'string',
        ...fields,
      }),
    take: (queue: string, fields = {}) =>
      api.post(path`/queues/${vhost}/${queue}/get`, {
        count: 10,
        ackmode: 'ack_requeue_false',
        encoding: 'auto',
        ...fields,
      }),
  };
}

/** A user with these tags until the test ends. */
export async function managedUser(t: Scope, api: ManagementClient, tags: string) {
  const [name, password] = [uniqueName('user'), 'pass:wörd'];
  await api.create(t, `/users/${name}`, { password, tags });
  return { name, password, client: api.as(name, password) };
}
