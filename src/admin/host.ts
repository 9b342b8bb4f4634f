import type { Address, BrokerView } from '../../protocols/handler.ts';
import type { BrokerSettings } from '../config/settings.ts';

/** The broker that the admin API runs in. */
export interface AdminHost {
  readonly broker: BrokerView;
  readonly settings: Pick<BrokerSettings, 'dataDir' | 'durability'>;
  /** Undefined where the broker listens on every address, and has not been told its name. */
  readonly advertisedHost: string | undefined;
  /** What a client is given to reach a listener at this address. */
  endpointOf(protocol: string, address: Address): string;
}
