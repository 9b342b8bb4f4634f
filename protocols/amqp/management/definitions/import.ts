import { setImmediate as nextTurn } from 'node:timers/promises';
import { HttpError } from '../../../http.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import type { Call } from '../call.ts';
import { asHttpError, badRequest } from '../errors.ts';
import { Fields } from '../fields.ts';
import { isObject } from '../json.ts';
import { IMPORT_CHANGES_AT_ONCE, MAX_LISTED_SKIPS } from '../limits.ts';
import { mapInTurns } from '../listing.ts';
import { detailsFromJson } from '../resources/vhosts.ts';
import { hostIsMissing, PlannedHost } from './planned-host.ts';
import { BROKER_SECTIONS, type Change, type EntryReader, HOST_SECTIONS, skipBrokerEntry } from './sections.ts';

const SECTIONS = { ...BROKER_SECTIONS, ...HOST_SECTIONS };
const MAX_LABEL_LENGTH = 300;

/** Puts a refusal down to its entry. */
async function atEntry<T>(label: string, outcome: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const refusal = asHttpError(error);
    throw refusal instanceof HttpError ? badRequest(`${label}: ${refusal.message.trim()}; ${outcome}`) : error;
  }
}

function labelOf(section: string, index: number, entry: unknown): string {
  const name = isObject(entry) ? (entry.name ?? entry.user ?? entry.destination) : undefined;
  return `${section}[${index}]${typeof name === 'string' ? ` '${name.slice(0, MAX_LABEL_LENGTH)}'` : ''}`;
}

/** Changes that are made together share a sync. None is left under way when one fails. */
async function apply(changes: readonly Change[]): Promise<void> {
  for (let start = 0; start < changes.length; start += IMPORT_CHANGES_AT_ONCE) {
    const some = changes.slice(start, start + IMPORT_CHANGES_AT_ONCE);
    for (const outcome of await Promise.allSettled(some.map((change) => change()))) {
      if (outcome.status === 'rejected') throw outcome.reason;
    }
    await nextTurn();
  }
}

class Import {
  readonly #call: Call;
  readonly #file: Fields;
  readonly #only: VirtualHost | undefined;
  readonly #hosts = new Map<string, PlannedHost>();
  readonly #userNames: Set<string>;
  readonly #skipped: string[] = [];
  readonly #lastChanges: Change[] = [];
  #skipCount = 0;

  constructor(call: Call, file: Fields, only: VirtualHost | undefined) {
    this.#call = call;
    this.#file = file;
    this.#only = only;
    this.#userNames = new Set(call.broker.users.list().map(({ name }) => name));
  }

  async run(): Promise<string[]> {
    const sections = [this.#readDetails()];
    for (const [name, reader] of Object.entries(SECTIONS)) {
      sections.push(await this.#read(name, this.#only && name in BROKER_SECTIONS ? skipBrokerEntry : reader));
    }
    for (const [name, value] of Object.entries(this.#file.json)) {
      const hasEntries = typeof value === 'object' && Object.keys(value ?? {}).length > 0;
      if (hasEntries && !Object.hasOwn(SECTIONS, name) && name !== 'metadata') {
        this.#skip(`${name.slice(0, MAX_LABEL_LENGTH)}: no such section is imported`);
      }
    }
    for (const changes of [...sections, this.#lastChanges]) await apply(changes);
    const unlisted = this.#skipCount - this.#skipped.length;
    return unlisted > 0 ? [...this.#skipped, `and ${unlisted} more`] : this.#skipped;
  }

  async #read(section: string, reader: EntryReader): Promise<Change[]> {
    const changes = await mapInTurns([...this.#file.list(section).entries()], async ([index, json]) => {
      const label = labelOf(section, index, json);
      const labelled =
        (change: Change): Change =>
        () =>
          atEntry(label, 'the import stopped there, and can be repeated', change);
      const last = (change: Change): void => void this.#lastChanges.push(labelled(change));
      const change = await atEntry(label, 'nothing was imported', () => {
        if (!isObject(json)) throw badRequest('an entry must be an object');
        const entry = new Fields(json);
        const skip = (reason: string): void => this.#skip(`${label}: ${reason}`);
        return reader(entry, {
          call: this.#call,
          skip,
          last,
          userNames: this.#userNames,
          host: () => this.#hostOf(entry),
          addHost: (name) => this.#plan(name),
        });
      });
      return change ? [labelled(change)] : [];
    });
    return changes.flat();
  }

  /** One virtual host's export has its description, tags and default queue type at the top. */
  #readDetails(): Change[] {
    const only = this.#only;
    if (!only || !this.#file.has('metadata')) return [];
    const details = detailsFromJson(this.#file);
    this.#plan(only.name).changeDetails(details);
    return [() => this.#call.server.virtualHosts.create(only.name, details)];
  }

  #plan(name: string): PlannedHost {
    const host = this.#hosts.get(name) ?? new PlannedHost(name, this.#call.server.virtualHosts);
    this.#hosts.set(name, host);
    return host;
  }

  #hostOf(entry: Fields): PlannedHost {
    if (!this.#only && !entry.has('vhost')) {
      throw badRequest("it names no vhost; import one virtual host's file at /api/definitions/VHOST");
    }
    const name = this.#only?.name ?? entry.name('vhost');
    if (!this.#hosts.has(name) && !this.#call.server.virtualHosts.get(name)) throw hostIsMissing(name);
    return this.#plan(name);
  }

  #skip(note: string): void {
    if (this.#skipCount++ < MAX_LISTED_SKIPS) this.#skipped.push(note);
  }
}

/**
 * Checks every entry before it changes anything, then adds to what exists. With `only`, everything goes into that virtual
 * host. Resolves to a note on each thing that was left out.
 */
export async function importDefinitions(call: Call, file: Fields, only: VirtualHost | undefined): Promise<string[]> {
  if (!Object.keys(SECTIONS).some((section) => file.has(section))) {
    throw badRequest(`this is not a definitions file: it has none of ${Object.keys(SECTIONS).join(', ')}`);
  }
  return new Import(call, file, only).run();
}
