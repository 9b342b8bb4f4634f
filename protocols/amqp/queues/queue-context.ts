import type { PrivateQueueIdentity } from '../../../broker/queues/private-queues.ts';
import type { BrokerView } from '../../handler.ts';
import type { Routable } from '../exchanges/router.ts';
import type { Destination } from './destination.ts';
import type { QueueSettings } from './queue-settings.ts';

/** What the parts of a queue see of their virtual host. */
export interface QueueSurroundings {
  readonly virtualHost: string;
  readonly broker: BrokerView;
  /** Routes a message of the broker's own, for which an internal exchange will do. Undefined if it is missing. */
  routeInternally(exchange: string, message: Routable): Destination[] | undefined;
}

/** What the parts of a queue see of the queue. */
export interface QueueContext {
  readonly name: string;
  readonly description: string;
  readonly identity: PrivateQueueIdentity;
  readonly settings: QueueSettings;
  readonly home: QueueSurroundings;
  checkExists(): void;
  touch(): void;
}

export function warn({ home, name }: QueueContext, message: string, fields: object): void {
  home.broker.logger.warn({ virtualHost: home.virtualHost, queue: name, ...fields }, message);
}
