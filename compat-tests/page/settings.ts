import { HEADINGS, SERVE_SETTINGS } from '../../src/cli/serve/settings.ts';
import { flagOf, type Setting, variableOf } from '../../src/config/settings.ts';
import { withTable } from './marked-section.ts';

export const CONFIGURATION_PAGE = new URL('../../docs/configuration.md', import.meta.url);

const SWITCH_STATES: Record<string, string> = { true: 'on', false: 'off' };

function rowOf(name: string): string {
  const setting: Setting = SERVE_SETTINGS[name as keyof typeof SERVE_SETTINGS];
  const { argument, hasNoFlag, hasNoVariable, help, more } = setting;
  const flag = hasNoFlag ? flagOf(name).slice(2) : [flagOf(name), argument?.toUpperCase() ?? []].flat().join(' ');
  const byDefault = setting.default === undefined ? '' : (SWITCH_STATES[setting.default] ?? `\`${setting.default}\``);
  const sentence = help.replace(/^(?!\w+:)./, (letter) => letter.toUpperCase()).replaceAll(/--[\w-]+/g, '`$&`');
  const where =
    hasNoFlag && `It has no flag${hasNoVariable ? ' or variable' : `; its variable is \`${variableOf(name)}\``}.`;
  return `| \`${flag}\` | ${byDefault} | ${[`${sentence}.`, more, where].filter(Boolean).join(' ')} |`;
}

const tableOf = (names: readonly string[]): string =>
  ['| Setting | Default | Meaning |', '|---|---|---|', ...names.map(rowOf)].join('\n');

export function withSettings(page: string): string {
  const { Cluster: cluster = [], ...others } = HEADINGS;
  const sections = Object.entries(others).map(([heading, names]) => `### ${heading}\n\n${tableOf(names)}`);
  return withTable(withTable(page, 'settings', sections.join('\n\n')), 'cluster', tableOf(cluster));
}
