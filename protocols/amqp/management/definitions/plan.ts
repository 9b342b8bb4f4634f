import { mapInTurns } from '../../../../broker/in-turns.ts';
import { HttpError } from '../../../http.ts';
import { isObject, type JsonObject } from '../../../json.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import type { Call } from '../call.ts';
import { asHttpError, badRequest } from '../errors.ts';
import { Fields } from '../fields.ts';
import { detailsFromJson } from '../resources/vhosts.ts';
import { BROKER_SECTIONS, hostChange } from './broker-sections.ts';
import { type Change, type Context, type EntryReader, skipping } from './entry-reader.ts';
import { Findings, itemOf, labelOf } from './findings.ts';
import { HOST_SECTIONS } from './host-sections.ts';
import type { Modernised } from './modernise.ts';
import { hostIsMissing, PlannedHost } from './planned-host.ts';
import type { ImportItem } from './report.ts';
import { failuresOf, type UndoLog } from './undo-log.ts';

export const SECTION_NAMES = [...Object.keys(BROKER_SECTIONS), ...Object.keys(HOST_SECTIONS)];

/** With `remarks` it is being migrated, and every entry is reported on. */
export interface Source {
  readonly file: Fields;
  readonly remarks?: Modernised['remarks'];
}

type Entry = readonly [index: number, json: unknown];

const hostNamedBy = (entry: unknown): unknown => (isObject(entry) ? entry.vhost : undefined);

/** Puts the failures of a change, and of undoing it, down to its entry. */
function labelled(label: string, change: Change): Change {
  return async (onFailure) => {
    try {
      await change((undo) =>
        onFailure(() => undo().catch((error: Error) => Promise.reject(new Error(`${label} (${error.message})`)))),
      );
    } catch (error) {
      const refusal = asHttpError(error);
      throw refusal instanceof HttpError ? badRequest(`${label}: ${refusal.message.trim()}`) : error;
    }
  };
}

/** None is left under way when one fails. */
async function applyStage(changes: readonly Change[], log: UndoLog): Promise<void> {
  const onFailure = log.beginStage();
  for await (const failure of failuresOf(changes.map((change) => () => change(onFailure)))) throw failure;
}

/** One broker's part of an import: checked entry by entry, and then applied. */
export class Plan {
  readonly findings: Findings;
  readonly #call: Call;
  readonly #source: Source;
  readonly #only: VirtualHost | undefined;
  readonly #hosts = new Map<string, PlannedHost>();
  readonly #userNames: Set<string>;
  readonly #stages: Change[][] = [];
  readonly #laterChanges: Change[] = [];
  readonly #finalChanges: Change[] = [];

  constructor(call: Call, source: Source, only?: VirtualHost) {
    this.findings = new Findings(source.remarks !== undefined);
    this.#call = call;
    this.#source = source;
    this.#only = only;
    this.#userNames = new Set(call.broker.users.list().map(({ name }) => name));
  }

  async readBrokerSections(): Promise<void> {
    this.#readDetails();
    for (const [name, reader] of Object.entries(BROKER_SECTIONS)) {
      const entries = [...this.#source.file.list(name).entries()];
      await this.#read(name, this.#only ? skipping('it is no part of one virtual host') : reader, entries);
    }
  }

  /** For an owner, which is to know how these hosts will be, and leave their creation to the broker that asks. */
  planHosts(names: ReadonlySet<unknown>): void {
    for (const entry of this.#source.file.list('vhosts')) {
      if (!isObject(entry) || !names.has(entry.name)) continue;
      const changeDetails = (): void =>
        this.#plan(entry.name as string).changeDetails(detailsFromJson(new Fields(entry)));
      // The broker that asks reports on it.
      this.findings.check(itemOf('vhosts', undefined, entry), changeDetails);
    }
  }

  /** The hosts that exist or are planned, and in which the file has entries. */
  hostsWithEntries(): Set<string> {
    const entries = Object.keys(HOST_SECTIONS).flatMap((section) => this.#source.file.list(section));
    const names = new Set(entries.map(hostNamedBy));
    return new Set([...names].filter((name): name is string => typeof name === 'string' && this.#willExist(name)));
  }

  async readHostSections(isWanted: (host: unknown) => boolean): Promise<void> {
    const hosts = this.#only ? [this.#only.name] : [...this.hostsWithEntries()].filter(isWanted);
    const planned = hosts.map((name) => this.#plan(name));
    const restorers = planned.flatMap((host) => host.restorersOfExchanges());
    this.#stages.push(restorers.map((restore) => async (onFailure) => onFailure(restore)));
    for (const [name, reader] of Object.entries(HOST_SECTIONS)) {
      const entries = [...this.#source.file.list(name).entries()].filter(([, json]) => isWanted(hostNamedBy(json)));
      await this.#read(name, reader, name === 'bindings' ? this.#sharersLast(entries) : entries);
      if (name === 'policies') for (const host of planned) this.#tryPolicies(host);
    }
  }

  skipUnknownSections(): void {
    for (const [section, value] of Object.entries(this.#source.file.json)) {
      const hasEntries = typeof value === 'object' && Object.keys(value ?? {}).length > 0;
      if (!hasEntries || SECTION_NAMES.includes(section) || section === 'metadata') continue;
      const item = this.findings.add(itemOf(section, undefined, undefined));
      this.findings.skip(item, 'no such section is imported');
    }
  }

  async apply(log: UndoLog): Promise<void> {
    for (const changes of [...this.#stages, this.#laterChanges]) await applyStage(changes, log);
  }

  /** Once every broker has applied its part. */
  finish(log: UndoLog): Promise<void> {
    return applyStage(this.#finalChanges, log);
  }

  async #read(section: string, reader: EntryReader, entries: readonly Entry[]): Promise<void> {
    const changes = await mapInTurns(entries, async ([index, json]) => {
      const item = this.findings.add(itemOf(section, index, json));
      const change = this.findings.check(item, () => {
        if (!isObject(json)) throw badRequest('an entry must be an object');
        const remark = this.#source.remarks?.get(json);
        item.reasons.push(...(remark?.reasons ?? []));
        if (remark?.outcome) item.outcome = remark.outcome;
        return remark?.outcome ? undefined : reader(new Fields(json), this.#contextOf(json, item));
      });
      if (change && item.outcome !== 'ignored') item.outcome = 'applied';
      return change ? [labelled(labelOf(item), change)] : [];
    });
    this.#stages.push(changes.flat());
  }

  #contextOf(json: JsonObject, item: ImportItem): Context {
    return {
      call: this.#call,
      userNames: this.#userNames,
      skip: (reason) => this.findings.skip(item, reason),
      remark: (reason) => void item.reasons.push(reason),
      ignore: (reason) => {
        item.outcome = 'ignored';
        if (!item.reasons.includes(reason)) item.reasons.push(reason);
      },
      later: (change, isFinal) => {
        item.outcome = 'applied';
        (isFinal ? this.#finalChanges : this.#laterChanges).push(labelled(labelOf(item), change));
      },
      host: () => this.#hostOf(new Fields(json)),
      addHost: (name) => this.#plan(name),
    };
  }

  #tryPolicies({ name, joins }: PlannedHost): void {
    const item = itemOf('policies', undefined, { vhost: name });
    this.findings.check(item, () => joins.applyPolicies());
    if (item.outcome === 'refused') this.findings.add(item);
  }

  /** Of the queues that share a topic, none may get a binding that the others lack. So one gets all of its own first. */
  #sharersLast(entries: readonly Entry[]): Entry[] {
    const others: Entry[] = [];
    const byQueue = new Map<string, Entry[]>();
    for (const entry of entries) {
      const { vhost, destination, destination_type: type } = isObject(entry[1]) ? entry[1] : ({} as JsonObject);
      const host = this.#hosts.get(this.#only?.name ?? (vhost as string));
      if (type === 'queue' && host?.joins.isShared(destination as string)) {
        const key = JSON.stringify([host.name, destination]);
        byQueue.set(key, [...(byQueue.get(key) ?? []), entry]);
      } else {
        others.push(entry);
      }
    }
    return [others, ...[...byQueue.values()].sort((a, b) => b.length - a.length)].flat();
  }

  /** One virtual host's export has its description, tags and default queue type at the top. */
  #readDetails(): void {
    const { file } = this.#source;
    if (!this.#only || !file.has('metadata')) return;
    const [{ name }, details] = [this.#only, detailsFromJson(file)];
    this.#plan(name).changeDetails(details);
    this.#stages.push([hostChange(this.#call, name, details)]);
  }

  #plan(name: string): PlannedHost {
    const host = this.#hosts.get(name) ?? new PlannedHost(name, this.#call.server);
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
}
