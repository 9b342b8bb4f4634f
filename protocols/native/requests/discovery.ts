import type { Handlers, Session } from '../connection/session.ts';
import type { NativeContext } from '../context.ts';
import { MAX_MESSAGE_BYTES } from '../limits.ts';
import { LookupOutcome, MetadataOutcome, TopicListMode } from '../wire/commands.ts';
import { Refusal } from '../wire/errors.ts';

/** A name's tag and length, in the list. */
const BYTES_PER_NAME = 3;

export function discoveryHandlers(
  { broker, resolver }: NativeContext,
  session: Session,
): Handlers<'partitionedMetadata' | 'lookup' | 'getTopicsOfNamespace'> {
  return {
    async partitionedMetadata({ topic: name, requestId, autoCreate = true }) {
      const { topic, isPartitionName } = await resolver.resolve(name, autoCreate);
      const partitions = isPartitionName || topic.partitionCount === 1 ? 0 : topic.partitionCount;
      session.send({ type: 'partitionedMetadataResponse', requestId, outcome: MetadataOutcome.success, partitions });
    },

    async lookup({ topic, requestId }) {
      // A missing topic is for PRODUCER or SUBSCRIBE to create or refuse.
      const found = resolver.find(topic);
      const { host, port } = session.client.advertisedAddress(
        found ? await resolver.owners.of(found) : broker.ownership.self,
      );
      const brokerServiceUrl = `pulsar://${host.includes(':') ? `[${host}]` : host}:${port}`;
      session.send({
        type: 'lookupResponse',
        requestId,
        outcome: LookupOutcome.connect,
        authoritative: true,
        brokerServiceUrl,
      });
    },

    getTopicsOfNamespace({ requestId, namespace, mode }) {
      const topics = mode === TopicListMode.nonPersistent ? [] : resolver.list(namespace);
      if (topics.reduce((bytes, name) => bytes + name.length + BYTES_PER_NAME, 0) > MAX_MESSAGE_BYTES) {
        throw new Refusal('NotAllowedError', 'the namespace has too many partitions to list in one frame');
      }
      // The client applies its pattern itself, so no user's expression runs here.
      session.send({ type: 'getTopicsOfNamespaceResponse', requestId, topics, filtered: false });
    },
  };
}
