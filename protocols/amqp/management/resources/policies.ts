import type { Role } from '../../../http-login.ts';
import type { JsonObject } from '../../../json.ts';
import type { Policy, PolicyRequest } from '../../policies/policy.ts';
import type { PolicySet } from '../../policies/policy-set.ts';
import { policyGuard } from '../../requests/permissions.ts';
import type { ChangeGuard } from '../../topology/topology.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import type { Call } from '../call.ts';
import { found, objectNotFound } from '../errors.ts';
import { checkName, type Fields } from '../fields.ts';
import { single } from '../listing.ts';
import { NO_CONTENT, type Route, route, stored } from '../route.ts';
import { listOf } from '../spread.ts';

export function policyJson({ name, pattern, applyTo, definition, priority }: Policy): JsonObject {
  return { name, pattern, 'apply-to': applyTo, definition, priority };
}

export function policyFromJson(name: string, fields: Fields): PolicyRequest {
  const { pattern, definition, priority, 'apply-to': applyTo } = fields.require('pattern', 'definition').json;
  checkName('name', name);
  return { name, pattern, definition, priority: priority ?? undefined, applyTo: applyTo ?? undefined };
}

function routesFor(kind: string, noun: string, writer: Role, setOf: (host: VirtualHost) => PolicySet): Route[] {
  const list = listOf((call) =>
    call.hosts().flatMap((host) => {
      const vhost = host.name;
      return setOf(host)
        .list()
        .map((policy) => ({ vhost, name: policy.name, describe: () => ({ vhost, ...policyJson(policy) }) }));
    }),
  );
  const guardOf = (call: Call): ChangeGuard => policyGuard(call.actorIn(call.hostToAdminister()));
  const setToChange = (call: Call): PolicySet => setOf(call.hostToAdminister());
  return [
    route(`GET /${kind}`, 'management', `Every ${noun}`, list),
    route(`GET /${kind}/{vhost}`, 'management', 'Those of one virtual host', list),
    route(`GET /${kind}/{vhost}/{name}`, 'policymaker', `One ${noun}`, (call) => {
      const host = call.host();
      return single(call, { vhost: host.name, ...policyJson(found(setOf(host).get(call.parameter('name')))) });
    }),
    route(`PUT /${kind}/{vhost}/{name}`, writer, 'Sets it, and applies it at once', async (call) => {
      const fields = await call.body();
      const policies = setToChange(call);
      const policy = { ...policyFromJson(call.parameter('name'), fields), author: call.author };
      return stored(await policies.put(policy, guardOf(call)));
    }),
    route(`DELETE /${kind}/{vhost}/{name}`, writer, 'Deletes it', async (call) => {
      if (!(await setToChange(call).delete(call.parameter('name'), guardOf(call)))) throw objectNotFound();
      return NO_CONTENT;
    }),
  ];
}

export const policyRoutes: readonly Route[] = [
  ...routesFor('policies', 'policy', 'policymaker', (host) => host.policies),
  ...routesFor('operator-policies', 'operator policy', 'administrator', (host) => host.operatorPolicies),
];
