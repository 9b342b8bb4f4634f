import { virtualHostOf } from '../../../broker/topics/namespace.ts';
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
  const { rights, principal } = session;
  const use = { rights, operation: 'describe' } as const;
  return {
    async partitionedMetadata({ topic: name, requestId, autoCreate = true }) {
      const { topic, isPartitionName } = await resolver.resolve(name, { ...use, create: autoCreate });
      const partitions = isPartitionName || topic.partitionCount === 1 ? 0 : topic.partitionCount;
      session.send({ type: 'partitionedMetadataResponse', requestId, outcome: MetadataOutcome.success, partitions });
    },

    async lookup({ topic, requestId }) {
      // A missing topic is for PRODUCER or SUBSCRIBE to create or refuse.
      const found = resolver.find(topic, use);
      const { host, port } = session.client.advertisedAddress(
        found ? await resolver.owners.of(found) : broker.ownership.self,
      );
      const authority = `${host.includes(':') ? `[${host}]` : host}:${port}`;
      session.send({
        type: 'lookupResponse',
        requestId,
        outcome: LookupOutcome.connect,
        authoritative: true,
        ...(session.client.encryption
          ? { brokerServiceUrlTls: `pulsar+ssl://${authority}` }
          : { brokerServiceUrl: `pulsar://${authority}` }),
      });
    },

    getTopicsOfNamespace({ requestId, namespace, mode }) {
      const topics = mode === TopicListMode.nonPersistent ? [] : resolver.list(namespace, rights);
      const { access } = broker;
      if (
        topics.length === 0 &&
        !access.isUnrestricted(principal) &&
        !access.admits(principal, virtualHostOf(namespace))
      ) {
        throw new Refusal('AuthorizationError', `the user '${principal.name}' has no permission in that namespace`);
      }
      if (topics.reduce((bytes, name) => bytes + name.length + BYTES_PER_NAME, 0) > MAX_MESSAGE_BYTES) {
        throw new Refusal('NotAllowedError', 'the namespace has too many partitions to list in one frame');
      }
      // The client applies its pattern itself, so no user's expression runs here.
      session.send({ type: 'getTopicsOfNamespaceResponse', requestId, topics, filtered: false });
    },
  };
}
