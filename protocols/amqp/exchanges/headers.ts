import { preconditionFailed } from '../wire/errors.ts';
import { comparable, display, type FieldTable, TYPE_NAMES, textOf } from '../wire/field-value.ts';
import { readHeaders } from '../wire/properties.ts';
import type { ExchangeType, Pattern, Routable, Router } from './router.ts';

const MODE_ARGUMENT = 'x-match';
const MODES = ['all', 'any', 'all-with-x', 'any-with-x'];

interface Condition {
  readonly name: string;
  /** Undefined where the binding's value is void, which asks only that the header be there. */
  readonly expected: string | undefined;
}

interface Rule {
  readonly needsAll: boolean;
  readonly conditions: readonly Condition[];
}

function checkPattern(pattern: Pattern): void {
  const mode = pattern.arguments.get(MODE_ARGUMENT);
  if (!mode || MODES.includes(textOf(mode) ?? '')) return;
  throw preconditionFailed(
    mode.type === 'S'
      ? `Invalid x-match field value <<"${display(mode)}">>; expected all, any, all-with-x, or any-with-x`
      : `Invalid x-match field type ${TYPE_NAMES[mode.type]} (value ${display(mode)}); expected longstr`,
  );
}

function ruleOf(table: FieldTable): Rule {
  const mode = textOf(table.get(MODE_ARGUMENT)) ?? 'all';
  const conditions = [...table]
    .filter(([name]) => name !== MODE_ARGUMENT && (mode.endsWith('-with-x') || !name.startsWith('x-')))
    .map(([name, field]) => ({ name, expected: field.type === 'V' ? undefined : comparable(field) }));
  return { needsAll: mode.startsWith('all'), conditions };
}

class HeadersRouter<Binding extends Pattern> implements Router<Binding> {
  readonly #rules = new Map<Binding, Rule>();

  add(binding: Binding): void {
    this.#rules.set(binding, ruleOf(binding.arguments));
  }

  remove(binding: Binding): void {
    this.#rules.delete(binding);
  }

  match(message: Routable): Iterable<Binding> {
    const headers = new Map<string, string>();
    for (const [name, field] of readHeaders(message.properties)) headers.set(name, comparable(field));
    const holds = ({ name, expected }: Condition): boolean =>
      expected === undefined ? headers.has(name) : headers.get(name) === expected;
    const matches: Binding[] = [];
    for (const [binding, { needsAll, conditions }] of this.#rules) {
      if (needsAll ? conditions.every(holds) : conditions.some(holds)) matches.push(binding);
    }
    return matches;
  }
}

export const headers: ExchangeType = { ignoresCopyKeys: true, createRouter: () => new HeadersRouter(), checkPattern };
