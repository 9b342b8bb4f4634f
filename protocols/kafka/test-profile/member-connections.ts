import type { ClientConnection } from '../../handler.ts';
import type { Coordinator } from '../groups/coordinator.ts';
import { expel, membersOf } from '../groups/membership.ts';

/** The member ids that one connection is remembered for. An older one is left to its session. */
const MAX_MEMBERS_PER_CONNECTION = 1000;

interface Speaker {
  readonly groupId: string;
  readonly memberId: string;
  readonly connections: Set<ClientConnection>;
}

/**
 * Puts a member out of its group once every connection that it has spoken on has closed, so that a consumer which a test has
 * killed holds no partitions until its session ends. A static member stays, since outliving its process is what it is for.
 */
export class MemberConnections {
  readonly #coordinator: Coordinator;
  readonly #speakers = new Map<string, Speaker>();
  readonly #byConnection = new WeakMap<ClientConnection, Set<string>>();
  /** Their latest request met a fault. That, and not the client's end, is then why they close. */
  readonly #faulted = new WeakSet<ClientConnection>();

  constructor(coordinator: Coordinator) {
    this.#coordinator = coordinator;
  }

  noteRequest(connection: ClientConnection, hasFault: boolean): void {
    if (hasFault) this.#faulted.add(connection);
    else this.#faulted.delete(connection);
  }

  noteMember(connection: ClientConnection, groupId: string, memberId: string): void {
    const key = JSON.stringify([groupId, memberId]);
    const speaker = this.#speakers.get(key) ?? { groupId, memberId, connections: new Set() };
    this.#speakers.set(key, speaker);
    speaker.connections.add(connection);
    if (connection.socket.destroyed) {
      this.#part(connection, key);
      return;
    }
    const keys = this.#keysOf(connection).add(key);
    const [oldest] = keys;
    if (oldest === undefined || keys.size <= MAX_MEMBERS_PER_CONNECTION) return;
    keys.delete(oldest);
    this.#speakers.delete(oldest);
  }

  #keysOf(connection: ClientConnection): Set<string> {
    const known = this.#byConnection.get(connection);
    if (known) return known;
    const keys = new Set<string>();
    this.#byConnection.set(connection, keys);
    connection.socket.once('close', () => {
      for (const key of keys) this.#part(connection, key);
    });
    return keys;
  }

  #part(connection: ClientConnection, key: string): void {
    const speaker = this.#speakers.get(key);
    if (!speaker?.connections.delete(connection) || speaker.connections.size > 0) return;
    this.#speakers.delete(key);
    if (this.#faulted.has(connection)) return;
    const { groupId, memberId } = speaker;
    void this.#coordinator.withShard<unknown>(
      groupId,
      () => undefined,
      (shard) => {
        const group = shard.get(groupId)?.group;
        if (!group) return undefined;
        const member = membersOf(group, this.#coordinator.broker.topics).find(({ id }) => id === memberId);
        return member?.instanceId ? undefined : expel(group, 'its connection closed', [memberId]);
      },
    );
  }
}
