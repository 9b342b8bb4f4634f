import { policyRoutes } from './resources/policies.ts';
import type { Route } from './route.ts';

/** Every route of the API. Where two fit a path, the first is taken. */
export const ROUTES: readonly Route[] = [...policyRoutes];
