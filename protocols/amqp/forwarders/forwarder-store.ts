import type { Principal } from '../../../broker/access.ts';
import { namespaceOf } from '../../../broker/topics/namespace.ts';
import type { SubscriptionIdentity } from '../../../broker/topics/topic-subscriptions.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import { parseJson, putJson } from '../../../storage/metadata/json.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import type { BrokerView } from '../../handler.ts';
import { ROOT } from '../topology/topology-store.ts';

/** `VirtualHost.erase` clears this kind too. */
const DEFINITIONS = 'forwarders';
const CURSOR_NOTES = 'forwarder-cursors';

/** What a user says of a forwarder. */
export interface ForwarderSettings {
  readonly topic: string;
  readonly exchange: string;
  /** Where it begins in the partitions that exist when it is defined. Any later one is read from its beginning. */
  readonly start: 'earliest' | 'latest';
  /** Takes the place of each record's own. */
  readonly routingKey?: string | undefined;
  /** Whose rights on topics it has, as they are at each moment. An administrator's forwarder has no user, and every right. */
  readonly user?: Principal | undefined;
}

/** Enough to find a forwarder's cursors. */
export interface CursorNote {
  /** Names the cursors, so that a forwarder which is deleted and defined again cannot meet its old ones. */
  readonly id: string;
  readonly virtualHost: string;
  readonly topic: string;
}

export interface ForwarderDefinition extends ForwarderSettings, CursorNote {
  readonly name: string;
}

export const identityOf = ({ id }: CursorNote): SubscriptionIdentity => ({ owner: 'amqp-forwarder', name: id });

export const topicOf = ({ topics }: BrokerView, { topic, virtualHost }: CursorNote): Topic | undefined =>
  topics.get(topic, namespaceOf(virtualHost));

const keyOf = ({ virtualHost, name }: ForwarderDefinition): string => metadataKey(ROOT, DEFINITIONS, virtualHost, name);
const noteKeyOf = ({ id }: CursorNote): string => metadataKey(ROOT, CURSOR_NOTES, id);

/**
 * A forwarder exists while its definition does. A note is stored before its first cursor and removed after its last, so
 * a start finds the cursors that a crash has left without a forwarder, which would hold back retention for ever.
 */
export class ForwarderStore {
  readonly #broker: BrokerView;

  constructor(broker: BrokerView) {
    this.#broker = broker;
  }

  /** The host's forwarders. Its other cursors are erased. */
  async load(virtualHost: string): Promise<ForwarderDefinition[]> {
    const [entries, notes] = await Promise.all([
      this.#broker.metadata.list(metadataKey(ROOT, DEFINITIONS, virtualHost)),
      this.#notesOf(virtualHost),
    ]);
    const definitions = entries.map((entry) => parseJson<ForwarderDefinition>(entry));
    const ids = new Set(definitions.map(({ id }) => id));
    await Promise.all(notes.filter(({ id }) => !ids.has(id)).map((note) => this.eraseCursors(note)));
    return definitions;
  }

  /** The cursors come before the definition, or after a crash `latest` would mean a later moment. */
  async create(definition: ForwarderDefinition): Promise<void> {
    const { metadata, subscriptions } = this.#broker;
    const { id, virtualHost, topic, start } = definition;
    await metadata.commit([putJson(noteKeyOf(definition), { id, virtualHost, topic })]);
    try {
      await this.#inEveryPartition(definition, (...place) => subscriptions.open(...place, start));
      await this.update(definition);
    } catch (error) {
      await this.eraseCursors(definition);
      throw error;
    }
  }

  update(definition: ForwarderDefinition): Promise<void> {
    return this.#broker.metadata.commit([putJson(keyOf(definition), definition)]);
  }

  /** `eraseCursors` follows, once the forwarder has stopped. */
  delete(definition: ForwarderDefinition): Promise<void> {
    return this.#broker.metadata.commit([{ type: 'delete', key: keyOf(definition) }]);
  }

  /** Never rejects. */
  async eraseCursors(note: CursorNote): Promise<void> {
    try {
      await this.#erase(note);
    } catch (err) {
      const fields = { virtualHost: note.virtualHost, topic: note.topic, err };
      this.#broker.logger.warn(fields, "could not delete a forwarder's cursors; the next start will");
    }
  }

  async eraseAllCursors(virtualHost: string): Promise<void> {
    await Promise.all((await this.#notesOf(virtualHost)).map((note) => this.#erase(note)));
  }

  async #notesOf(virtualHost: string): Promise<CursorNote[]> {
    const entries = await this.#broker.metadata.list(metadataKey(ROOT, CURSOR_NOTES));
    return entries.map((entry) => parseJson<CursorNote>(entry)).filter((note) => note.virtualHost === virtualHost);
  }

  async #erase(note: CursorNote): Promise<void> {
    const { metadata, subscriptions } = this.#broker;
    await this.#inEveryPartition(note, (...place) => subscriptions.delete(...place));
    await metadata.commit([{ type: 'delete', key: noteKeyOf(note) }]);
  }

  /** Waits for all, even if one fails, so that none is still at work when the caller clears up. */
  async #inEveryPartition(
    note: CursorNote,
    work: (topic: Topic, partition: number, identity: SubscriptionIdentity) => Promise<unknown>,
  ): Promise<void> {
    const topic = topicOf(this.#broker, note);
    if (!topic) return;
    const works = Array.from({ length: topic.partitionCount }, (_, index) => work(topic, index, identityOf(note)));
    for (const outcome of await Promise.allSettled(works)) if (outcome.status === 'rejected') throw outcome.reason;
  }
}
