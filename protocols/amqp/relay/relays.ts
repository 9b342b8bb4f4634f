import type { Duplex } from 'node:stream';
import { NO_BROKER } from '../../../broker/ownership.ts';
import { endsWithin } from '../../../storage/deadline.ts';
import type { BrokerView, ClientConnection } from '../../handler.ts';
import { SHUTDOWN_REASON } from '../connection/evictions.ts';
import type { OpenRequest } from '../connection/session.ts';
import { CLOSE_TIMEOUT_MS, OWNER_WAIT_MS } from '../limits.ts';
import { encodeTable } from '../wire/field-table.ts';
import { DISMISS, DROP, DROPPED, RELAY, type RelayHeader } from './methods.ts';
import { OWNER_LOST, Relay } from './relay.ts';

/** The news of a hand-over can overtake the former owner's last confirms. */
const LAST_FRAMES_MS = 200;
/** How long a broker that stops waits for the owners to finish its clients' writes. */
const DISMISS_MS = 1000;

/** A connection to the owner of a virtual host, which is answering the client's `connection.open`. */
export interface OwnerStream {
  /** `unread` is what the client sent after that. */
  relay(unread: Buffer): void;
  abandon(): void;
}

interface Route {
  readonly relay: Relay;
  readonly bundle: number;
  readonly ownerId: number;
  readonly epoch: number;
}

/** The connections that this broker passes on to others. */
export class Relays {
  readonly #broker: BrokerView;
  readonly #routes = new Map<number, Route>();
  readonly #unwatch: () => void;
  #lastId = 0;

  constructor(broker: BrokerView) {
    this.#broker = broker;
    this.#unwatch = broker.ownership.onChange(() => {
      for (const route of this.#routes.values()) this.#check(route);
    });
    broker.peers.serve(DROP, async ({ relayId }) => this.#routes.get(relayId)?.relay.drop());
    broker.peers.serve(DROPPED, async ({ relayId }) => {
      this.#routes.get(relayId)?.relay.endWithin(CLOSE_TIMEOUT_MS, OWNER_LOST);
    });
  }

  /** Waits while the bundle has no owner. Undefined if that turns out to be this broker. */
  async reachOwner(
    bundle: number,
    client: ClientConnection,
    request: OpenRequest,
    signal: AbortSignal,
  ): Promise<OwnerStream | undefined> {
    const { ownership, peers } = this.#broker;
    const relayId = ++this.#lastId;
    const header: RelayHeader = {
      ...request,
      brokerId: ownership.self.id,
      relayId,
      user: request.user.name,
      clientProperties: encodeTable(request.clientProperties),
      remote: client.remote,
      isLoopback: client.isLoopback,
      encryption: client.encryption,
      certifiedName: client.certifiedName,
    };
    const stream = await peers.openStream(bundle, RELAY, header, { timeoutMs: OWNER_WAIT_MS, signal });
    return (
      stream && {
        relay: (unread) => this.#add(relayId, bundle, client, stream, unread),
        abandon: () => stream.destroy(),
      }
    );
  }

  async stop(): Promise<void> {
    const { ownership, peers, livenessClock } = this.#broker;
    const routes = [...this.#routes.values()];
    const ownerIds = new Set(routes.map(({ ownerId }) => ownerId));
    for (const owner of ownership.brokers().filter(({ id }) => ownerIds.has(id))) {
      // Without it the clients are closed all the same, a moment later.
      peers.call(owner, DISMISS, { brokerId: ownership.self.id }, { timeoutMs: DISMISS_MS }).catch(() => undefined);
    }
    await endsWithin(Promise.all(routes.map(({ relay }) => relay.farewell)), DISMISS_MS, livenessClock);
    this.#unwatch();
    for (const { relay } of this.#routes.values()) relay.stop(SHUTDOWN_REASON);
  }

  #add(id: number, bundle: number, client: ClientConnection, stream: Duplex, unread: Buffer): void {
    const { ownership, livenessClock } = this.#broker;
    const relay = new Relay(client, stream, unread, livenessClock, () => this.#routes.delete(id));
    const route = { relay, bundle, ownerId: ownership.ownerOf(bundle).id, epoch: ownership.epochOf(bundle) };
    this.#routes.set(id, route);
    client.logger.debug({ owner: route.ownerId }, 'relaying a connection');
    this.#check(route);
  }

  /** An owner that is frozen or cut off closes nothing itself. */
  #check({ relay, bundle, ownerId, epoch }: Route): void {
    const { ownership } = this.#broker;
    if (!ownership.isConnected()) relay.end('this broker is cut off from its cluster');
    else if (
      ownerId === NO_BROKER.id ||
      ownership.ownerOf(bundle).id !== ownerId ||
      ownership.epochOf(bundle) !== epoch
    ) {
      relay.endWithin(LAST_FRAMES_MS, OWNER_LOST);
    }
  }
}
