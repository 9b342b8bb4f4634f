import type { Server } from '../connection/session.ts';
import { SERVICES } from './services.ts';

/** Each part is loaded by its first use. */
export function offerOperations(server: Server): void {
  const { backlogs, targets, services } = server.broker.operations;
  services.register(SERVICES.queues, async () => new (await import('./owned-queues.ts')).OwnedQueues(server));
  services.register(
    SERVICES.forwarders,
    async () => new (await import('./owned-forwarders.ts')).OwnedForwarders(server),
  );
  services.register(SERVICES.publishing, async () => new (await import('./publishing.ts')).Publishing(server));
  backlogs.register('queue', async () => (await import('./sources.ts')).queueSource(server));
  backlogs.register('forwarder', async () => (await import('./sources.ts')).forwarderSource(server));
  for (const kind of ['queue', 'exchange'] as const) {
    targets.register(kind, async () => (await import('./sources.ts')).publishTarget(server, kind));
  }
}
