import { RawSocket } from '../../support/raw-socket.ts';
import { type Api, type Replies, Wire } from './wire.ts';

type Partitions = { topic: string; partitions: { partition: number }[] }[];
interface Fields {
  groupId?: string;
  topics?: Partitions;
  topicData?: Partitions;
}

const FOR_LEADER: Api[] = ['produce', 'fetch', 'listOffsets'];
const FOR_COORDINATOR: Api[] = ['joinGroup', 'syncGroup', 'heartbeat', 'leaveGroup', 'offsetCommit', 'offsetFetch'];

/**
 * A `Wire` for several brokers. As a client would, it sends a request to its partition's leader or its group's
 * coordinator, but it never retries. Any other request, and `socket`, use the connection that the last one did.
 */
export class RoutingWire extends Wire {
  /** Kept apart, so that a lookup never waits behind a held fetch or join. */
  readonly #lookups: Wire;
  readonly #wires = new Map<string, Wire>();
  /** Kept only while requests are in flight, so that pipelined ones leave back to back and no route goes stale. */
  readonly #routes = new Map<string, string | undefined>();
  #inFlight = 0;
  #current: Wire;
  #lastRouted: Promise<unknown> = Promise.resolve();

  constructor(endpoint: string, socket: RawSocket, lookups: Wire) {
    super(socket);
    this.#lookups = lookups;
    this.#current = new Wire(socket);
    this.#wires.set(endpoint, this.#current);
  }

  override call<A extends Api>(api: A, fields: Fields, version?: number): Promise<Replies[A]> {
    this.#inFlight++;
    const routed = this.#lastRouted.then(async () => {
      await this.#moveTo(await this.#route(api, fields));
      return { reply: this.#current.call(api, fields, version) };
    });
    this.#lastRouted = routed;
    return routed
      .then(({ reply }) => reply)
      .finally(() => {
        if (--this.#inFlight === 0) this.#routes.clear();
      });
  }

  override async turnToLeader(topic: string): Promise<void> {
    await this.#moveTo(await this.#lookups.leaderOf(topic, [0]));
  }

  override close(): void {
    for (const wire of [this.#lookups, ...this.#wires.values()]) wire.close();
  }

  async #route(api: Api, { groupId, topics, topicData }: Fields): Promise<string | undefined> {
    if (FOR_COORDINATOR.includes(api)) return this.#once(groupId, () => this.#lookups.coordinatorOf(groupId));
    if (!FOR_LEADER.includes(api)) return undefined;
    const [{ topic, partitions }] = topicData ?? topics;
    const numbers = partitions.map(({ partition }) => partition);
    return this.#once([topic, numbers], () => this.#lookups.leaderOf(topic, numbers));
  }

  async #once(subject: unknown, lookUp: () => Promise<string | undefined>): Promise<string | undefined> {
    const key = JSON.stringify(subject);
    if (!this.#routes.has(key)) this.#routes.set(key, await lookUp());
    return this.#routes.get(key);
  }

  async #moveTo(endpoint: string | undefined): Promise<void> {
    if (endpoint === undefined) return;
    this.#current = this.#wires.get(endpoint) ?? new Wire(await RawSocket.open(endpoint));
    this.#wires.set(endpoint, this.#current);
    this.socket = this.#current.socket;
  }
}
