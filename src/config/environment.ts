import { nearestName } from '../nearest-name.ts';
import { parseValue, type Setting, variableOf } from './settings.ts';

/** Those that mean something, but are not settings of a broker. */
const OTHER_VARIABLES = ['CONFIG', 'URL', 'USER', 'PASSWORD', 'TOKEN', 'PEER_CACHE'].map((name) => `HEADRACE_${name}`);

/**
 * For a Service named `headrace-kafka`, Kubernetes gives every pod of the namespace `HEADRACE_KAFKA_PORT=tcp://…`,
 * `HEADRACE_KAFKA_SERVICE_HOST`, `HEADRACE_KAFKA_PORT_9092_TCP_ADDR` and the like.
 */
function isServiceLink(variable: string, value: string): boolean {
  if (variable.endsWith('_PORT') && /^(tcp|udp|sctp):\/\//.test(value)) return true;
  return /_SERVICE_(HOST|PORT(_\w+)?)$|_PORT_\d+_(TCP|UDP|SCTP)(_(ADDR|PORT|PROTO))?$/.test(variable);
}

/** An empty one counts as unset, since that is what Compose and CI systems make of a value that is missing. */
function ownVariables(environment: NodeJS.ProcessEnv): Map<string, string> {
  const entries = Object.entries(environment).map(([variable, value]) => [variable, value ?? ''] as const);
  // An env file that was saved on Windows leaves a carriage return on every value.
  const own = entries
    .filter(([name]) => name.startsWith('HEADRACE_'))
    .map(([name, value]) => [name, value.replace(/\r$/, '')] as const);
  return new Map(own.filter(([variable, value]) => value !== '' && !isServiceLink(variable, value)));
}

export function configFileIn(environment: NodeJS.ProcessEnv): string | undefined {
  return ownVariables(environment).get('HEADRACE_CONFIG');
}

/** Only those of the table that are set. A bad one is refused under its name as a variable. */
export function readVariables(table: Record<string, Setting>, environment: NodeJS.ProcessEnv): Record<string, unknown> {
  const variables = ownVariables(environment);
  const values: Record<string, unknown> = {};
  for (const [name, setting] of Object.entries(table)) {
    const text = setting.hasNoVariable ? undefined : variables.get(variableOf(name));
    if (text === undefined) continue;
    const isList = setting.argument?.endsWith('...');
    values[name] = parseValue(setting, isList ? text.split(',').map((item) => item.trim()) : text, variableOf(name));
  }
  return values;
}

/** Only warnings: the environment is shared with other programs, and a stray variable should not keep a broker down. */
export function unknownVariables(table: Record<string, Setting>, environment: NodeJS.ProcessEnv): string[] {
  const settable = Object.keys(table).filter((name) => !table[name]?.hasNoVariable);
  const known = [...settable.map(variableOf), ...OTHER_VARIABLES];
  return [...ownVariables(environment).keys()]
    .filter((variable) => !known.includes(variable))
    .map((variable) => `${variable} is not a setting, and is ignored; the nearest is ${nearestName(variable, known)}`);
}
