import { partitionKey } from '../../../broker/ownership.ts';
import { InProcessCluster } from '../../../src/test-support/in-process-cluster.ts';
import { StorageError } from '../../../storage/errors.ts';
import { KafkaSession } from './kafka-fixture.ts';

/** The ways in which a broker ceases to be an owner. */
export const DEPARTURES = {
  'a stop': (member) => member.stop(),
  'a crash': (member) => member.crash(),
  'a session that ends unnoticed': (member) => member.stores.expire({ isUnaware: true }),
};

export const keyOf = ({ topicId }, partition = 0) => partitionKey(topicId, partition);

/** Fails the member's next append. */
export function failNextAppend({ stores }, isStored) {
  stores.appendFault = () => {
    stores.appendFault = undefined;
    return { error: new StorageError('WRITE_FAILED', 'made to fail'), isStored };
  };
}

/** Brokers in this process, and connections that go to the broker which a request is for. */
export class KafkaCluster {
  /** Those that have not departed. */
  live;
  #cluster;
  #sessions = [];

  static async start(t, brokerCount = 3) {
    const kafka = new KafkaCluster();
    kafka.#cluster = await InProcessCluster.start(brokerCount, { bundles: 6 });
    kafka.live = [...kafka.#cluster.members];
    t.teardown(async () => {
      await Promise.all(kafka.#sessions.map(({ client }) => client.close()));
      await kafka.#cluster.stop();
    });
    return kafka;
  }

  ownerOf(key) {
    return this.live.find(({ view: { ownership } }) => ownership.owns(ownership.bundleOf(key)));
  }

  /** A name that hashes into one of the member's bundles. */
  nameOn(member, stem) {
    for (let count = 0; ; count++) if (this.ownerOf(`${stem}-${count}`) === member) return `${stem}-${count}`;
  }

  /** A topic whose first partition is the member's. */
  async topicOn(member) {
    const session = await this.connect(member);
    for (;;) {
      const topic = await session.createTopic();
      if (this.ownerOf(keyOf(topic)) === member) return topic;
    }
  }

  async connect(member) {
    const session = await KafkaSession.connect(member.endpoints.kafka);
    this.#sessions.push(session);
    return session;
  }

  /** Sends each request to the owner of its group, first partition or transactional id, on a connection of its own. */
  router() {
    const sessions = new Map();
    const send = async (api, version, request) => {
      const owner = this.ownerOf(this.#keyFor(request));
      if (!sessions.has(owner)) sessions.set(owner, this.connect(owner));
      return (await sessions.get(owner)).send(api, version, request);
    };
    return new KafkaSession({ send });
  }

  /** Resolves once the others have its bundles. */
  async depart(member, departure) {
    this.live = this.live.filter((each) => each !== member);
    await departure(member);
    await this.settled();
  }

  async add() {
    this.live.push(await this.#cluster.add());
    await this.settled();
  }

  /** Kills the member and starts another at its Kafka address. Its session lasts until `member.stores.expire()`. */
  async restartInPlace(member) {
    const { stores, endpoints } = member;
    const silence = () => Promise.reject(new StorageError('UNAVAILABLE', 'the broker is dead'));
    Object.assign(stores.metadata, { commit: silence, close: async () => {} });
    stores.close = async () => {};
    await member.stop();
    this.live = this.live.filter((each) => each !== member);
    const starting = this.#cluster.add({ kafkaPort: Number(endpoints.kafka.split(':')[1]) });
    return { started: starting.then((successor) => this.live.push(successor)) };
  }

  settled() {
    return this.#cluster.settled(this.live);
  }

  #keyFor({ groupId, groups, topics, topicData, transactionalId, transactionalIds, v3AndBelowTransactionalId }) {
    // AddOffsetsToTxn names a group but no topics, and is for the transaction's coordinator.
    if (groupId && (topics || !transactionalId)) return groupId;
    if (groups) return groups[0].groupId;
    const [topic] = topicData ?? topics ?? [];
    if (!topic) return transactionalId ?? transactionalIds?.[0] ?? v3AndBelowTransactionalId;
    const [{ index, partition, partitionIndex }] = topic.partitionData ?? topic.partitions;
    const { id } = this.live[0].view.topics.get(topic.name ?? topic.topic);
    return partitionKey(id, index ?? partition ?? partitionIndex);
  }
}
