import type { JsonObject } from '../../../protocols/json.ts';
import { openApiDocument } from '../openapi.ts';
import { openRoute, type Route } from '../route.ts';
import { PlainJson } from '../schemas/common.ts';
import { aclRoutes } from './acls.ts';
import { activityRoutes } from './activity.ts';
import { backlogActionRoutes } from './backlog-actions.ts';
import { backlogRoutes } from './backlogs.ts';
import { clusterRoutes } from './cluster.ts';
import { connectionRoutes } from './connections.ts';
import { overviewRoutes } from './overview.ts';
import { publishRoutes } from './publish.ts';
import { sessionRoutes } from './session.ts';
import { tokenRoutes } from './tokens.ts';
import { topicMessageRoutes } from './topic-messages.ts';
import { topicRoutes } from './topics.ts';
import { userRoutes } from './users.ts';

let document: JsonObject | undefined;

export const ROUTES: readonly Route[] = [
  openRoute(
    'GET /openapi.json',
    { id: 'openApi', summary: 'The OpenAPI document', answer: PlainJson },
    ({ broker }) => {
      document ??= openApiDocument(ROUTES, broker.version);
      return document;
    },
  ),
  ...sessionRoutes,
  ...overviewRoutes,
  ...activityRoutes,
  ...clusterRoutes,
  ...connectionRoutes,
  ...topicRoutes,
  ...topicMessageRoutes,
  ...publishRoutes,
  ...backlogRoutes,
  ...backlogActionRoutes,
  ...userRoutes,
  ...tokenRoutes,
  ...aclRoutes,
];
