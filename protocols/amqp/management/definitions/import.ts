import { setImmediate as nextTurn } from 'node:timers/promises';
import { HttpError } from '../../../http.ts';
import { isObject, parseObject } from '../../../json.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import type { Call } from '../call.ts';
import type { Errand } from '../cluster/methods.ts';
import { asHttpError, badRequest } from '../errors.ts';
import { Fields } from '../fields.ts';
import { IMPORT_CHANGES_AT_ONCE, MAX_LISTED_SKIPS } from '../limits.ts';
import { mapInTurns } from '../listing.ts';
import { detailsFromJson } from '../resources/vhosts.ts';
import { onlyHost } from './export.ts';
import { hostIsMissing, PlannedHost } from './planned-host.ts';
import { BROKER_SECTIONS, type Change, type EntryReader, HOST_SECTIONS, skipBrokerEntry } from './sections.ts';

const SECTIONS = { ...BROKER_SECTIONS, ...HOST_SECTIONS };
const MAX_LABEL_LENGTH = 300;
const NOTHING_IMPORTED = 'nothing was imported';
const STOPPED = 'the import stopped there, and can be repeated';
/** Tells an owner to make its changes, and not only to check them. */
const APPLY_HEADER = 'x-apply';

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

/** What an import has left out. Only the first few are noted. */
interface Skips {
  readonly notes: string[];
  count: number;
}

const hostNamedBy = (entry: unknown): unknown => (isObject(entry) ? entry.vhost : undefined);

class Import {
  readonly skips: Skips = { notes: [], count: 0 };
  readonly #call: Call;
  readonly #file: Fields;
  readonly #only: VirtualHost | undefined;
  readonly #outcomeOfRefusal: string;
  readonly #hosts = new Map<string, PlannedHost>();
  readonly #userNames: Set<string>;
  readonly #sections: Change[][] = [];
  readonly #lastChanges: Change[] = [];

  constructor(call: Call, file: Fields, only: VirtualHost | undefined, outcomeOfRefusal = NOTHING_IMPORTED) {
    this.#call = call;
    this.#file = file;
    this.#only = only;
    this.#outcomeOfRefusal = outcomeOfRefusal;
    this.#userNames = new Set(call.broker.users.list().map(({ name }) => name));
  }

  async readBrokerSections(): Promise<void> {
    this.#sections.push(this.#readDetails());
    for (const [name, reader] of Object.entries(BROKER_SECTIONS)) {
      this.#sections.push(await this.#read(name, this.#only ? skipBrokerEntry : reader));
    }
  }

  /** For an owner, which is to know how these hosts will be, and leave their creation to the broker that asks. */
  planHosts(names: ReadonlySet<unknown>): void {
    for (const entry of this.#file.list('vhosts')) {
      if (!isObject(entry) || !names.has(entry.name)) continue;
      this.#plan(entry.name as string).changeDetails(detailsFromJson(new Fields(entry)));
    }
  }

  /** The hosts that exist or are planned, and in which the file has entries. */
  hostsWithEntries(): Set<string> {
    const entries = Object.keys(HOST_SECTIONS).flatMap((section) => this.#file.list(section));
    const names = new Set(entries.map(hostNamedBy));
    return new Set([...names].filter((name): name is string => typeof name === 'string' && this.#willExist(name)));
  }

  async readHostSections(isWanted: (host: unknown) => boolean): Promise<void> {
    for (const [name, reader] of Object.entries(HOST_SECTIONS)) {
      this.#sections.push(await this.#read(name, reader, (entry) => isWanted(hostNamedBy(entry))));
    }
  }

  skipUnknownSections(): void {
    for (const [name, value] of Object.entries(this.#file.json)) {
      const hasEntries = typeof value === 'object' && Object.keys(value ?? {}).length > 0;
      if (hasEntries && !Object.hasOwn(SECTIONS, name) && name !== 'metadata') {
        this.#skip(`${name.slice(0, MAX_LABEL_LENGTH)}: no such section is imported`);
      }
    }
  }

  async apply(): Promise<void> {
    for (const changes of [...this.#sections, this.#lastChanges]) await apply(changes);
  }

  async #read(section: string, reader: EntryReader, isWanted = (_entry: unknown) => true): Promise<Change[]> {
    const entries = [...this.#file.list(section).entries()].filter(([, json]) => isWanted(json));
    const changes = await mapInTurns(entries, async ([index, json]) => {
      const label = labelOf(section, index, json);
      const labelled =
        (change: Change): Change =>
        () =>
          atEntry(label, STOPPED, change);
      const last = (change: Change): void => void this.#lastChanges.push(labelled(change));
      const change = await atEntry(label, this.#outcomeOfRefusal, () => {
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
    if (!this.#willExist(name)) throw hostIsMissing(name);
    return this.#plan(name);
  }

  #willExist(name: string): boolean {
    return this.#hosts.has(name) || this.#call.server.virtualHosts.catalog.has(name);
  }

  #skip(note: string): void {
    if (this.skips.count++ < MAX_LISTED_SKIPS) this.skips.notes.push(note);
  }
}

/**
 * Checks every entry before it changes anything, then adds to what exists. If the path names a virtual host, everything
 * goes into that. Resolves to a note on each thing that was left out.
 */
export async function importDefinitions(call: Call, bytes: Buffer): Promise<string[]> {
  const file = new Fields(parseObject(bytes));
  const own = new Import(call, file, onlyHost(call));
  if (!Object.keys(SECTIONS).some((section) => file.has(section))) {
    throw badRequest(`this is not a definitions file: it has none of ${Object.keys(SECTIONS).join(', ')}`);
  }
  await own.readBrokerSections();
  const { delegation } = call;
  const delegated: ReadonlySet<unknown> = delegation ? own.hostsWithEntries() : new Set();
  const askOwners = async (headers: Errand['headers']): Promise<Skips[]> =>
    delegation?.parts([...delegated] as string[], { body: bytes, headers }) ?? [];
  await own.readHostSections((host) => !delegated.has(host));
  own.skipUnknownSections();
  await askOwners({});
  await own.apply();
  const all = [own.skips, ...(await askOwners({ [APPLY_HEADER]: 'true' }))];
  const notes = all.flatMap((skips) => skips.notes).slice(0, MAX_LISTED_SKIPS);
  const unlisted = all.reduce((total, { count }) => total + count, 0) - notes.length;
  return unlisted > 0 ? [...notes, `and ${unlisted} more`] : notes;
}

/** An owner's part of an import, which is first checked by all of them and then applied by all. */
export async function importShare(call: Call): Promise<Skips> {
  const names: ReadonlySet<unknown> = call.share?.names ?? new Set();
  const isToApply = call.request.header(APPLY_HEADER) !== undefined;
  const share = new Import(call, await call.body(), undefined, isToApply ? STOPPED : NOTHING_IMPORTED);
  share.planHosts(names);
  await share.readHostSections((host) => names.has(host));
  if (isToApply) await share.apply();
  return share.skips;
}
