import { type ManagementApi, pathOf } from './management-api.ts';

type Settings = Readonly<Record<string, unknown>>;

interface ListedQueue {
  readonly name: string;
  readonly messages?: number;
  readonly arguments: Settings;
  readonly effective_policy_definition: Settings;
}

interface ListedBinding {
  readonly source: string;
  readonly destination: string;
  readonly destination_type: string;
  readonly routing_key: string;
}

/** The queues that hold messages and can dead-letter them into this one. Where a route is in doubt, it counts. */
export async function retryQueuesOf(api: ManagementApi, vhost: string, queue: string): Promise<string[]> {
  const [queues, exchanges, bindings] = await Promise.all([
    api.json<ListedQueue[]>(`${pathOf('queues', vhost)}?columns=name,messages,arguments,effective_policy_definition`),
    api.json<{ name: string; type: string }[]>(`${pathOf('exchanges', vhost)}?columns=name,type`),
    api.json<ListedBinding[]>(pathOf('bindings', vhost)),
  ]);
  const direct = new Set(exchanges.filter(({ type }) => type === 'direct').map(({ name }) => name));
  const reaches = (exchange: unknown, key: unknown): boolean => {
    const reached = new Set([exchange]);
    // The loop also visits those that are added while it runs.
    for (const name of reached) {
      for (const { source, destination, destination_type: type, routing_key: bound } of bindings) {
        if (source !== name || (key !== undefined && direct.has(source) && bound !== key)) continue;
        if (type === 'exchange') reached.add(destination);
        else if (destination === queue) return true;
      }
    }
    return false;
  };
  return queues
    .filter(({ name, messages, arguments: table, effective_policy_definition: policy }) => {
      const setting = (key: string): unknown => table[`x-${key}`] ?? policy[key];
      const exchange = setting('dead-letter-exchange');
      if (name === queue || messages === 0 || exchange === undefined) return false;
      return reaches(exchange, setting('dead-letter-routing-key'));
    })
    .map(({ name }) => name);
}
