import { compileNameMatcher } from '../../../broker/name-matcher.ts';
import { type AmqpError, preconditionFailed } from '../wire/errors.ts';
import type { CompiledPolicy, Policy, PolicyKind, PolicyRequest, Subject } from './policy.ts';
import { POLICY_KEYS } from './policy-keys.ts';

const SUBJECTS = new Map<string, readonly Subject[]>([
  ['all', ['classic', 'quorum', 'stream', 'exchange']],
  ['exchanges', ['exchange']],
  ['queues', ['classic', 'quorum', 'stream']],
  ['classic_queues', ['classic']],
  ['quorum_queues', ['quorum']],
  ['streams', ['stream']],
]);

function invalid(problem: string): AmqpError {
  return preconditionFailed(`Validation failed\n\n${problem}\n`);
}

/** RabbitMQ's refusals show values as Erlang terms. Nested ones are left out, which bounds the work. */
function term(value: unknown): string {
  if (typeof value === 'string') return `<<${JSON.stringify(value)}>>`;
  if (typeof value !== 'object' || value === null) return String(value);
  if (!Array.isArray(value)) return '#{...}';
  return `[${value.map((item) => (Array.isArray(item) ? '[...]' : term(item))).join()}]`;
}

function checkDefinition(kind: PolicyKind, definition: unknown): Policy['definition'] {
  if (typeof definition !== 'object' || definition === null || Array.isArray(definition)) {
    throw invalid(`definition must be a dictionary: ${term(definition)}`);
  }
  const entries = Object.entries(definition).sort(([a], [b]) => (a < b ? -1 : 1));
  if (entries.length === 0) throw invalid('no policy provided');
  const unknown: string[] = [];
  for (const [name, value] of entries) {
    const key = POLICY_KEYS.get(name);
    if (!key || (kind === 'operator-policies' && !key.merge)) unknown.push(`{${term(name)},${term(value)}}`);
    else if (!key.accepts(value)) throw invalid(`${term(value)} is not a valid ${key.noun}`);
  }
  if (unknown.length > 0) throw invalid(`[${unknown.join()}] are not recognised policy settings`);
  return Object.fromEntries(entries);
}

function suits(subject: Subject, definition: Policy['definition']): boolean {
  if (subject === 'exchange') return true;
  return Object.keys(definition).every((name) => POLICY_KEYS.get(name)?.onlyFor?.includes(subject) !== false);
}

/** Refuses an invalid policy in RabbitMQ's words. */
export function compilePolicy(kind: PolicyKind, request: PolicyRequest): CompiledPolicy {
  const { name, pattern, applyTo = 'all', priority = 0, author } = request;
  if (typeof priority !== 'number') throw invalid(`priority should be a number, actually was ${term(priority)}`);
  if (typeof pattern !== 'string') throw invalid(`pattern should be a binary but was ${term(pattern)}`);
  if (typeof applyTo !== 'string' || !SUBJECTS.has(applyTo)) {
    throw invalid(
      `apply-to '${typeof applyTo === 'string' ? applyTo : term(applyTo)}' unrecognised; should be one of: ` +
        "'queues', 'classic_queues',  'quorum_queues', 'streams', 'exchanges', or 'all'",
    );
  }
  const definition = checkDefinition(kind, request.definition);
  const matches = compileNameMatcher(pattern);
  if (typeof matches === 'string') throw invalid(`pattern should be regular expression but is invalid: ${matches}`);
  const subjects = new Set(SUBJECTS.get(applyTo)?.filter((subject) => suits(subject, definition)));
  return {
    policy: { name, pattern, applyTo, priority, definition, ...(author && { author }) },
    appliesTo: (subject, subjectName) => subjects.has(subject) && matches(subjectName),
  };
}
