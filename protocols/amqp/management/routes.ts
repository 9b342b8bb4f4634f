import { bindingRoutes } from './resources/bindings.ts';
import { channelRoutes } from './resources/channels.ts';
import { connectionRoutes } from './resources/connections.ts';
import { consumerRoutes } from './resources/consumers.ts';
import { definitionRoutes } from './resources/definitions.ts';
import { exchangeRoutes } from './resources/exchanges.ts';
import { forwarderRoutes } from './resources/forwarders.ts';
import { healthRoutes } from './resources/health.ts';
import { messageRoutes } from './resources/messages.ts';
import { nodeRoutes } from './resources/nodes.ts';
import { overviewRoutes } from './resources/overview.ts';
import { permissionRoutes } from './resources/permissions.ts';
import { policyRoutes } from './resources/policies.ts';
import { queueRoutes } from './resources/queues.ts';
import { tokenRoutes } from './resources/tokens.ts';
import { transferRoutes } from './resources/transfers.ts';
import { userRoutes } from './resources/users.ts';
import { vhostRoutes } from './resources/vhosts.ts';
import type { Route } from './route.ts';

/** Every route of the API. Where two fit a path, the first is taken. */
export const ROUTES: readonly Route[] = [
  ...overviewRoutes,
  ...nodeRoutes,
  ...vhostRoutes,
  ...connectionRoutes,
  ...channelRoutes,
  ...consumerRoutes,
  ...exchangeRoutes,
  ...queueRoutes,
  ...messageRoutes,
  ...bindingRoutes,
  ...policyRoutes,
  ...forwarderRoutes,
  ...userRoutes,
  ...tokenRoutes,
  ...permissionRoutes,
  ...definitionRoutes,
  ...transferRoutes,
  ...healthRoutes,
];
