import type { Backend } from '../../../storage/backend.ts';
import { StorageError } from '../../../storage/errors.ts';
import type { LedgerStore } from '../../../storage/ledger/ledger-store.ts';
import type { Logger } from '../../../storage/logger.ts';
import type { MetadataStore } from '../../../storage/metadata/metadata-store.ts';

type Method = (...parameters: unknown[]) => Promise<unknown>;

const LEDGER_CALLS = ['allocateId', 'read', 'recover', 'delete'];
const WRITER_CALLS = ['append', 'sync', 'close'];
const METADATA_CALLS = ['get', 'list', 'commit'];

/** A proxy, because stores have extras that some callers look for. */
function overriding<Target extends object>(target: Target, overrides: Record<string | symbol, unknown>): Target {
  return new Proxy(target, {
    get(_, name): unknown {
      if (Object.hasOwn(overrides, name)) return overrides[name];
      const value: unknown = Reflect.get(target, name);
      return typeof value === 'function' ? value.bind(target) : value;
    },
  });
}

/**
 * One run's way to the stores and the log. Once it is cut the run can leave no trace, as a dead process cannot, and may
 * be stopped in the usual way. The stores stay open for the next run.
 */
export class Lifeline {
  readonly #underWay = new Set<Promise<unknown>>();
  #callCount = 0;
  #isCut = false;

  /** Of calls to the stores so far. */
  get callCount(): number {
    return this.#callCount;
  }

  cut(): void {
    this.#isCut = true;
  }

  /** Resolves once the calls that are under way now have ended. */
  async drained(): Promise<void> {
    await Promise.allSettled(this.#underWay);
  }

  loggerOver(logger: Logger): Logger {
    const level =
      (name: Exclude<keyof Logger, 'child'>): Logger['info'] =>
      (fields, message) => {
        if (!this.#isCut) logger[name](fields, message);
      };
    const child = (fields: object): Logger => this.loggerOver(logger.child(fields));
    return { debug: level('debug'), info: level('info'), warn: level('warn'), error: level('error'), child };
  }

  backendOver({ ledgers, metadata, reserve }: Backend): Backend {
    const calls = this.#guarded(ledgers, LEDGER_CALLS);
    const create: LedgerStore['create'] = async (id, options) => {
      const writer = await this.#call(() => ledgers.create(id, options));
      return overriding(writer, this.#guarded(writer, WRITER_CALLS));
    };
    const watch: MetadataStore['watch'] = (parent, listener) =>
      metadata.watch(parent, (key) => {
        if (!this.#isCut) listener(key);
      });
    return {
      ledgers: overriding(ledgers, { ...calls, create }),
      metadata: overriding(metadata, { ...this.#guarded(metadata, METADATA_CALLS), watch }),
      reserve,
      close: () => this.drained(),
    };
  }

  #guarded(target: object, names: readonly string[]): Record<string, Method> {
    const guard =
      (name: string): Method =>
      (...parameters) =>
        this.#call(() => (Reflect.get(target, name) as Method).apply(target, parameters));
    return Object.fromEntries(names.map((name) => [name, guard(name)]));
  }

  #call<Result>(call: () => Promise<Result>): Promise<Result> {
    if (this.#isCut) return Promise.reject(new StorageError('CLOSED', 'the broker has crashed'));
    const result = call();
    const forget = (): void => void this.#underWay.delete(result);
    this.#callCount++;
    this.#underWay.add(result);
    result.then(forget, forget);
    return result;
  }
}
