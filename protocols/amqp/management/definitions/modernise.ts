import { isObject, type JsonObject } from '../../../json.ts';
import type { Call } from '../call.ts';
import type { Fields } from '../fields.ts';
import { HOST_SECTIONS } from './host-sections.ts';
import { modernisePolicies, type PolicyEntry, type Remark, unquoteNumbers } from './modernise-policies.ts';

/** By the length of a salt and a digest. */
const HASHES = new Map([
  [20, 'md5'],
  [36, 'sha256'],
  [68, 'sha512'],
]);
const RELAYS = /^(shovel|federation)/;

export interface Modernised {
  readonly file: Fields;
  readonly remarks: ReadonlyMap<JsonObject, Remark>;
}

const entriesOf = (file: Fields, section: string): JsonObject[] => file.list(section).filter(isObject);
const argumentsOf = (entry: JsonObject): JsonObject => (isObject(entry.arguments) ? entry.arguments : {});

/** `rabbitmqctl` writes some objects as lists of pairs. */
function unpaired(value: unknown): unknown {
  const isPair = (item: unknown): boolean => Array.isArray(item) && item.length === 2 && typeof item[0] === 'string';
  return Array.isArray(value) && value.every(isPair) ? Object.fromEntries(value) : value;
}

/** Brings an export of any version of RabbitMQ, or of its tools, into the form that the import reads. It changes the file. */
class Moderniser implements Modernised {
  readonly file: Fields;
  readonly remarks = new Map<JsonObject, Remark>();
  readonly #call: Call;

  constructor(call: Call, file: Fields) {
    this.#call = call;
    this.file = file;
  }

  /** One virtual host's export names it at the top, if at all, and has its details there. */
  placeInHosts(): void {
    const { file } = this;
    const asked = this.#call.query.get('vhost') ?? file.json.original_vhost_name;
    const name = typeof asked === 'string' ? asked : '/';
    const entries = [...Object.keys(HOST_SECTIONS), 'permissions'].flatMap((section) => entriesOf(file, section));
    const isOneHost = file.json.rabbitmq_definition_format === 'single_virtual_host';
    for (const entry of entries) {
      if (!isOneHost && entry.vhost !== undefined && entry.vhost !== null) continue;
      entry.vhost = name;
      if (asked !== name) this.#remark(entry, "it names no virtual host, and goes into '/' unless one is given");
    }
    if (file.list('vhosts').length > 0) return;
    const { catalog } = this.#call.server.virtualHosts;
    const details = file.has('metadata') ? [{ ...file.json, name }] : [];
    const used = new Set(entries.map(({ vhost }) => vhost).filter((each) => details.length === 0 || each !== name));
    const missing = [...used].filter((each) => typeof each === 'string' && !catalog.has(each));
    const created = missing.map((each) => ({ name: each }));
    for (const host of created) this.#remark(host, 'the file uses it without listing it');
    file.json.vhosts = [...details, ...created];
  }

  /** Before 3.6 every hash was MD5, and no export said so. */
  completeUsers(): void {
    const users = entriesOf(this.file, 'users');
    for (const user of users) {
      user.tags ??= [];
      const hash = user.password_hash;
      if (typeof hash === 'string') user.hashing_algorithm ??= HASHES.get(Buffer.from(hash, 'base64').length);
      user.hashing_algorithm ??= null;
    }
    const tagsAfter = new Map<unknown, unknown>(this.#call.broker.users.list().map(({ name, tags }) => [name, tags]));
    for (const { name, tags } of users) tagsAfter.set(name, tags);
    const isAdministrator = (tags: unknown): boolean => /(^|,)\s*administrator\s*(,|$)/.test(String(tags));
    const own = users.findLast(({ name }) => name === this.#call.caller.principal.name);
    if (own && ![...tagsAfter.values()].some(isAdministrator)) {
      this.#remark(own, 'it is the login in use, and without its tag no administrator would be left', 'refused');
    }
  }

  /** Exports have given a type as its Erlang module, and as the word for none. */
  nameQueueTypes(): void {
    for (const queue of entriesOf(this.file, 'queues')) {
      for (const [holder, key] of [
        [queue, 'type'],
        [argumentsOf(queue), 'x-queue-type'],
      ] as const) {
        const type = holder[key];
        if (type === 'undefined') delete holder[key];
        else if (typeof type === 'string') holder[key] = type.replace(/^rabbit_(\w+)_queue$/, '$1');
      }
    }
  }

  /** A parameter's value is never shown, since its URIs hold passwords. */
  leaveOutRelays(): void {
    for (const parameter of entriesOf(this.file, 'parameters')) {
      const kind = RELAYS.exec(String(parameter.component))?.[1];
      if (kind) this.#remark(parameter, `${kind} is not supported, and this is not started`, 'unsupported');
    }
    const reason = 'federation made it for its own use';
    const internal = new Set<string>();
    for (const type of ['exchange', 'queue']) {
      for (const entry of entriesOf(this.file, `${type}s`)) {
        if (entry.type !== 'x-federation-upstream' && argumentsOf(entry)['x-internal-purpose'] !== 'federation')
          continue;
        internal.add(JSON.stringify([entry.vhost, type, entry.name]));
        this.#remark(entry, reason, 'ignored');
      }
    }
    for (const binding of entriesOf(this.file, 'bindings')) {
      const { vhost, source, destination_type: type, destination } = binding;
      const ends = [JSON.stringify([vhost, 'exchange', source]), JSON.stringify([vhost, type, destination])];
      if (ends.some((end) => internal.has(end))) this.#remark(binding, reason, 'ignored');
    }
  }

  trimPolicies(): void {
    const policies = entriesOf(this.file, 'policies').map((entry) => ({ entry, policy: entry }));
    const operators = entriesOf(this.file, 'parameters').flatMap((entry): PolicyEntry[] => {
      if (entry.component !== 'operator_policy') return [];
      entry.value = unpaired(entry.value);
      return isObject(entry.value) ? [{ entry, policy: entry.value }] : [];
    });
    for (const { policy } of [...policies, ...operators]) {
      policy.definition = unpaired(policy.definition) ?? null;
      unquoteNumbers(policy);
    }
    for (const [entry, { reasons, outcome }] of [...modernisePolicies(policies), ...modernisePolicies(operators)]) {
      for (const reason of reasons) this.#remark(entry, reason, outcome);
    }
  }

  #remark(entry: JsonObject, reason: string, outcome?: Remark['outcome']): void {
    const earlier = this.remarks.get(entry);
    this.remarks.set(entry, { reasons: [...(earlier?.reasons ?? []), reason], outcome: outcome ?? earlier?.outcome });
  }
}

export function modernise(call: Call, file: Fields): Modernised {
  const moderniser = new Moderniser(call, file);
  moderniser.placeInHosts();
  moderniser.completeUsers();
  moderniser.nameQueueTypes();
  moderniser.leaveOutRelays();
  moderniser.trimPolicies();
  return moderniser;
}
