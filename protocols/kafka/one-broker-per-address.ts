import { type BrokerNode, NO_BROKER, type Ownership } from '../../broker/ownership.ts';

/** Of brokers that share a Kafka address, all but this one, or else all but the latest to start. */
function replacedIn(ownership: Ownership): Set<number> {
  const newestFirst = [...ownership.brokers()].sort((a, b) => b.id - a.id);
  const holders = new Map<string, number>();
  const replaced = new Set<number>();
  for (const { id, addresses } of [ownership.self, ...newestFirst]) {
    if (!addresses?.kafka) continue;
    const address = `${addresses.kafka.host}:${addresses.kafka.port}`;
    if (!holders.has(address)) holders.set(address, id);
    else if (holders.get(address) !== id) replaced.add(id);
  }
  return replaced;
}

/**
 * The cluster as Kafka clients may be told of it. A broker that is killed and started again has a new id, and the old one
 * stays registered until its session ends. Told of two ids at one address, kafkajs takes them for one broker, leaves the
 * old one's partitions out of its requests, and reports their records as sent. So the old one is hidden, and its bundles
 * have no owner.
 */
export function oneBrokerPerAddress(ownership: Ownership): { ownership: Ownership; stop: () => void } {
  let replaced: Set<number> | undefined;
  const isReplaced = ({ id }: BrokerNode): boolean => {
    replaced ??= replacedIn(ownership);
    return replaced.has(id);
  };
  return {
    ownership: {
      ...ownership,
      brokers: () => ownership.brokers().filter((node) => !isReplaced(node)),
      ownerOf(bundle) {
        const owner = ownership.ownerOf(bundle);
        return isReplaced(owner) ? NO_BROKER : owner;
      },
    },
    stop: ownership.onChange(() => {
      replaced = undefined;
    }),
  };
}
