import { isObject, type JsonObject } from '../../../json.ts';
import { POLICY_KEYS } from '../../policies/policy-keys.ts';
import type { ItemOutcome } from './report.ts';

const MIRRORING = /^ha-(mode|params|sync-mode|sync-batch-size|promote-on-shutdown|promote-on-failure)$/;
/** Any other unknown key is refused, since it may be a misspelt limit. */
const OF_PLUGINS = /^(federation-upstream(-set|-pattern)?|shards-per-node|routing-key)$/;
/** It has no effect, and is allowed in both kinds of policy. */
const PLACEHOLDER = { 'queue-version': 2 };

/** With an outcome, the entry is not read any further. */
export interface Remark {
  readonly reasons: readonly string[];
  readonly outcome?: ItemOutcome | undefined;
}

/** An operator policy is its entry's `value`. */
export interface PolicyEntry {
  readonly entry: JsonObject;
  readonly policy: JsonObject;
}

const priorityOf = ({ priority }: JsonObject): number => (typeof priority === 'number' ? priority : 0);
const keysOf = ({ definition }: JsonObject): string[] => (isObject(definition) ? Object.keys(definition) : []);
const isKept = (key: string): boolean => !MIRRORING.test(key) && !OF_PLUGINS.test(key);

/** Templates and spreadsheets put numbers in quotes. */
export function unquoteNumbers(policy: JsonObject): void {
  const isQuoted = (value: unknown): boolean => typeof value === 'string' && /^-?\d+$/.test(value);
  const { priority, definition } = policy;
  if (isQuoted(priority)) policy.priority = Number(priority);
  if (!isObject(definition)) return;
  for (const [key, value] of Object.entries(definition)) {
    if (isQuoted(value) && POLICY_KEYS.get(key)?.accepts(Number(value))) definition[key] = Number(value);
  }
}

/**
 * Takes out the keys of mirroring and of plug-ins, from policies of one kind. Only one policy applies to a queue, so one
 * that is left empty stays if it outranks another: without it, that one's limits would begin to drop messages.
 */
export function modernisePolicies(policies: readonly PolicyEntry[]): Map<JsonObject, Remark> {
  const lowest = new Map<unknown, number>();
  for (const { entry, policy } of policies.filter((each) => keysOf(each.policy).some(isKept))) {
    lowest.set(entry.vhost, Math.min(priorityOf(policy), lowest.get(entry.vhost) ?? Number.POSITIVE_INFINITY));
  }
  const remarks = new Map<JsonObject, Remark>();
  for (const { entry, policy } of policies) {
    const keys = keysOf(policy);
    if (keys.every(isKept)) continue;
    const [mirroring, ofPlugins] = [MIRRORING, OF_PLUGINS].map((pattern) => keys.filter((key) => pattern.test(key)));
    const reasons = [
      ...(mirroring?.length ? [`${mirroring.join(', ')} left out: copies are the cluster's business`] : []),
      ...(ofPlugins?.length ? [`${ofPlugins.join(', ')} left out: not supported`] : []),
    ];
    policy.definition = Object.fromEntries(
      Object.entries(policy.definition as JsonObject).filter(([key]) => isKept(key)),
    );
    if (keys.some(isKept)) {
      remarks.set(entry, { reasons });
    } else if (priorityOf(policy) > (lowest.get(entry.vhost) ?? Number.POSITIVE_INFINITY)) {
      policy.definition = PLACEHOLDER;
      remarks.set(entry, {
        reasons: [...reasons, 'kept with a key that does nothing, since it outranks other policies'],
      });
    } else {
      remarks.set(entry, { reasons, outcome: ofPlugins?.length ? 'unsupported' : 'ignored' });
    }
  }
  return remarks;
}
