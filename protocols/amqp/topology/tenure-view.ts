import { StorageError } from '../../../storage/errors.ts';
import type { BrokerView } from '../../handler.ts';

export function notServedHere(bundle: number): StorageError {
  return new StorageError('NOT_OWNER', `this broker does not serve the virtual hosts of bundle ${bundle}`);
}

/**
 * The broker as the virtual hosts of one bundle see it, for as long as it owns that bundle this time. Work that outlives
 * the tenure fails with `NOT_OWNER`, and so cannot reach the queues of a later one.
 */
export function tenureView(broker: BrokerView, bundle: number): BrokerView {
  if (!broker.ownership.isCluster) return broker;
  const metadata = broker.metadataOf(bundle);
  const duringTenure = async <Result>(use: () => Promise<Result>): Promise<Result> => {
    if (broker.metadataOf(bundle) !== metadata) throw notServedHere(bundle);
    return use();
  };
  return {
    ...broker,
    metadata,
    subscriptions: broker.subscriptions.keptIn(bundle),
    metadataOf: (asked) => (asked === bundle ? metadata : broker.metadataOf(asked)),
    stateLog: (name, asked) => duringTenure(() => broker.stateLog(name, asked)),
    queues: {
      open: (identity) => duringTenure(() => broker.queues.open(identity)),
      delete: (identities, alongside = []) =>
        identities.length > 0
          ? duringTenure(() => broker.queues.delete(identities, alongside))
          : metadata.commit(alongside),
    },
  };
}
