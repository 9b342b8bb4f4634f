import type { Principal } from '../../../broker/access.ts';
import type { FieldTable } from '../wire/field-value.ts';

export interface Authored {
  /** Who made it, unless that was an administrator. No topic may flow over it into another if this user lacks either. */
  readonly author?: Principal | undefined;
}

export interface ExchangeDefinition extends Authored {
  readonly name: string;
  readonly type: string;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly internal: boolean;
  readonly arguments: FieldTable;
  /** Given by the broker to an `x-delayed-message` exchange. It names the waiting messages in the store. */
  readonly delayId?: string;
}

export interface QueueDeclaration extends Authored {
  readonly name: string;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly arguments: FieldTable;
}

export interface QueueDefinition extends QueueDeclaration {
  /** Names the queue's messages in the store. A queue that is deleted and declared again has a new one. */
  readonly id: string;
}

export interface BindingDefinition extends Authored {
  readonly source: string;
  readonly destinationType: 'queue' | 'exchange';
  readonly destination: string;
  readonly routingKey: string;
  readonly arguments: FieldTable;
}
