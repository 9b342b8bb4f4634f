import { nearestName } from '../nearest-name.ts';
import { StartupError } from '../startup-error.ts';
import type { BrokerOptions } from './broker-options.ts';
import * as sections from './sections.ts';
import type { ValueType } from './value-types.ts';

export interface Setting<T = unknown> {
  readonly type: ValueType<T>;
  /** As a user would write it. */
  readonly default?: string;
  /** Names the flag's value in the help. A setting without one is a switch. */
  readonly argument?: string;
  /** Too structured for the command line, or not to be seen there. */
  readonly hasNoFlag?: true;
  readonly hasNoVariable?: true;
  /** A refusal does not repeat it. */
  readonly isSecret?: true;
  readonly help: string;
  /** What the reference page adds to the help, in Markdown. */
  readonly more?: string;
}

/** The one schema behind `startBroker`'s options, the flags, the variables, the config file and the reference page. */
export const SETTINGS = {
  ...sections.STORAGE_SETTINGS,
  ...sections.NETWORK_SETTINGS,
  ...sections.SECURITY_SETTINGS,
  ...sections.TOPIC_SETTINGS,
  ...sections.PROTOCOL_SETTINGS,
  ...sections.PROCESS_SETTINGS,
  ...sections.CLUSTER_SETTINGS,
} as const satisfies Record<keyof BrokerOptions, Setting>;

/** The parsed values of a table. Only a setting without a default can be undefined. */
export type ValuesOf<Table extends Record<string, Setting>> = {
  readonly [Name in keyof Table]: Table[Name] extends Setting<infer T>
    ? T | (Table[Name] extends { default: string } ? never : undefined)
    : never;
};

export type BrokerSettings = ValuesOf<typeof SETTINGS>;

export function flagOf(name: string): string {
  return `--${name.replaceAll(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function variableOf(name: string): string {
  return `HEADRACE_${name.replaceAll(/[A-Z]/g, '_$&').toUpperCase()}`;
}

function shown(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    // A bigint, or an object that refers to itself.
    return String(value);
  }
}

/** `label` is the setting as the user wrote it. */
export function parseValue<T>(setting: Setting<T>, value: unknown, label: string): T {
  const parsed = setting.type.parse(value);
  if (parsed !== undefined) return parsed;
  const { expected, hint } = setting.type;
  const given = setting.isSecret ? '' : `, not ${[shown(value), hint?.(value) ?? []].flat().join('; ')}`;
  throw new StartupError(`${label} must be ${expected}${given}`);
}

export function parseSettings<Table extends Record<string, Setting>>(table: Table, given: object): ValuesOf<Table> {
  const values = new Map<string, unknown>(Object.entries(given));
  const unknown = [...values.keys()].find((name) => !Object.hasOwn(table, name));
  if (unknown !== undefined) {
    const nearest = nearestName(unknown, Object.keys(table));
    throw new StartupError(`there is no option ${JSON.stringify(unknown)}; the nearest is ${nearest}`);
  }
  const parsed = Object.entries(table).map(([name, setting]) => {
    const value = values.get(name) ?? setting.default;
    return [name, value === undefined ? undefined : parseValue(setting, value, name)];
  });
  return Object.fromEntries(parsed) as ValuesOf<Table>;
}
