import type { Server } from '../connection/session.ts';
import { refusalOf } from '../requests/permissions.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import { BarredTopics, hasCopiedTopics } from './topic-reach.ts';

function review({ connections, forwarders, broker }: Server, only?: VirtualHost): void {
  const known = new Map<string, BarredTopics>();
  for (const session of connections) {
    const { user, virtualHost: host } = session;
    if ((only && host !== only) || broker.access.isUnrestricted(user)) continue;
    const key = JSON.stringify([host.name, user.name, user.host]);
    const barred = known.get(key) ?? new BarredTopics(host, forwarders, user);
    known.set(key, barred);
    for (const consumer of session.channels().flatMap((channel) => [...channel.consumers.values()])) {
      const topic = barred.feeding('queue', consumer.queueName);
      if (topic !== undefined) consumer.withdraw(refusalOf(session, 'read', 'topic', topic));
    }
  }
}

/**
 * Closes the channel of a consumer that has come to get the records of a topic that its user may not read, because the
 * user's rights or the host's routes have changed. Comes before the hosts start, and returns the way to stop.
 */
export function reviewConsumers(server: Server): () => void {
  const due = new Set<VirtualHost>();
  const reviewDue = (): void => {
    for (const host of due) if (hasCopiedTopics(host, server.forwarders)) review(server, host);
    due.clear();
  };
  server.virtualHosts.addResident({
    async open(host): Promise<void> {
      host.onRerouted((cause) => {
        if (cause === 'settings') review(server, host);
        // Clients declare and bind by the thousand, so those of one turn share a review.
        else if (!due.has(host) && due.add(host).size === 1) setImmediate(reviewDue);
      });
    },
  });
  return server.broker.access.onChanged(() => review(server));
}
