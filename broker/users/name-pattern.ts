import { compileNameMatcher, type NameMatcher } from '../name-matcher.ts';
import { InvalidUserError } from './users.ts';

/** For each pattern. Beyond this its verdicts are forgotten, since generated names never repeat. */
const MAX_REMEMBERED_NAMES = 256;
export const EVERY_NAME: ReadonlySet<string> = new Set(['.*', '^.*']);

/** One regular expression of a permission. It is asked on every publish, so it remembers its verdicts. */
export class NamePattern {
  readonly #source: string;
  /** Set for the usual patterns, which need no engine. */
  readonly #constant: boolean | undefined;
  readonly #verdicts = new Map<string, boolean>();
  #compiled: NameMatcher | undefined;

  constructor(source: string) {
    this.#source = source;
    this.#constant = source === '' ? false : EVERY_NAME.has(source) || undefined;
  }

  /** Throws `InvalidUserError`. */
  check(): void {
    if (this.#constant === undefined) this.#compile();
  }

  matches(name: string): boolean {
    return this.#constant ?? this.#verdicts.get(name) ?? this.#decide(name);
  }

  #decide(name: string): boolean {
    const verdict = this.#compile()(name);
    if (this.#verdicts.size >= MAX_REMEMBERED_NAMES) this.#verdicts.clear();
    this.#verdicts.set(name, verdict);
    return verdict;
  }

  #compile(): NameMatcher {
    const compiled = this.#compiled ?? compileNameMatcher(this.#source);
    if (typeof compiled === 'string') throw new InvalidUserError(`a regular expression is refused: ${compiled}`);
    this.#compiled = compiled;
    return compiled;
  }
}
