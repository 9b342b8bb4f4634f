import type { BacklogId, BacklogSource, BacklogSummary, Caller } from '../../../broker/operations/backlog-source.ts';
import { OperationError } from '../../../broker/operations/operation-error.ts';
import type { PublishTarget } from '../../../broker/operations/publish-target.ts';
import { noneIfUnavailable } from '../../../broker/operations/remote.ts';
import type { Role } from '../../http-login.ts';
import type { Server } from '../connection/session.ts';
import { mayEnter } from './host-access.ts';
import type { OwnedForwarders } from './owned-forwarders.ts';
import type { OwnedQueues } from './owned-queues.ts';
import type { Publishing } from './publishing.ts';
import { SERVICES } from './services.ts';

type Owned = Pick<OwnedQueues, keyof OwnedQueues & keyof OwnedForwarders>;

function scopesOf(server: Server, caller: Caller, overseer: Role): string[] {
  const names = server.virtualHosts.catalog.list().map(({ name }) => name);
  return names.filter((name) => mayEnter(server, caller, name, overseer)).sort();
}

/** For a virtual host that was deleted while it was being listed. */
function noneIfGone(error: unknown): BacklogSummary[] {
  if (error instanceof OperationError && error.code === 'not_found') return [];
  throw error;
}

/** Passes each call to the owner of the virtual host. An `overseer` is shown every host. */
function sourceOf(server: Server, kind: string, service: string, overseer: Role): BacklogSource {
  const { virtualHosts } = server;
  const owners = server.broker.operations.services.remote<Owned>(service);
  const bundleOf = ({ scope }: BacklogId): number => virtualHosts.bundleOf(scope);
  return {
    kind,
    async list(caller, { scope, localOnly, onMissing }) {
      const listIn = async (name: string): Promise<BacklogSummary[]> => {
        const remote = onMissing ? owners.impatient : owners;
        const listing = await remote.onOwner(
          virtualHosts.bundleOf(name),
          'list',
          caller,
          name,
          onMissing !== undefined,
        );
        for (const problem of listing.problems) onMissing?.(problem);
        return listing.backlogs;
      };
      const lists = scopesOf(server, caller, overseer)
        .filter((name) => name === (scope ?? name) && (!localOnly || virtualHosts.isOwned(name)))
        .map((name) => {
          const listing = listIn(name).catch(noneIfGone);
          const problem = `What the virtual host ${JSON.stringify(name)} has is missing.`;
          return onMissing ? listing.catch(noneIfUnavailable(onMissing, problem)) : listing;
        });
      return (await Promise.all(lists)).flat();
    },
    scopes: async (caller) => scopesOf(server, caller, 'monitoring'),
    describe: (caller, id) => owners.onOwner(bundleOf(id), 'describe', caller, id),
    peek: (caller, id, query) => owners.onOwner(bundleOf(id), 'peek', caller, id, query),
    create: (caller, id, settings) => owners.onOwner(bundleOf(id), 'create', caller, id, settings),
    configure: (caller, id, settings) => owners.onOwner(bundleOf(id), 'configure', caller, id, settings),
    seek: (caller, id, moves, options) => owners.onOwner(bundleOf(id), 'seek', caller, id, moves, options),
    skip: (caller, id, messageIds, options) => owners.onOwner(bundleOf(id), 'skip', caller, id, messageIds, options),
    delete: (caller, id) => owners.onOwner(bundleOf(id), 'delete', caller, id),
  };
}

export function forwarderSource(server: Server): BacklogSource {
  return sourceOf(server, 'forwarder', SERVICES.forwarders, 'monitoring');
}

export function queueSource(server: Server): BacklogSource {
  const owners = server.broker.operations.services.remote<OwnedQueues>(SERVICES.queues);
  const bundleOf = ({ scope }: BacklogId): number => server.virtualHosts.bundleOf(scope);
  return {
    ...sourceOf(server, 'queue', SERVICES.queues, 'administrator'),
    purge: (caller, id, options) => owners.onOwner(bundleOf(id), 'purge', caller, id, options),
    replay: (caller, id, messageIds, to) => owners.onOwner(bundleOf(id), 'replay', caller, id, messageIds, to ?? null),
  };
}

export function publishTarget(server: Server, kind: 'queue' | 'exchange'): PublishTarget {
  const owners = server.broker.operations.services.remote<Publishing>(SERVICES.publishing);
  return {
    kind,
    publish: (caller, scope, name, messages) =>
      owners.onOwner(server.virtualHosts.bundleOf(scope), 'publish', caller, { kind, scope, name }, messages),
  };
}
