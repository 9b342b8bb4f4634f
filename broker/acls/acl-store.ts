import { isIP } from 'node:net';
import { KeyedQueue } from '../../storage/keyed-queue.ts';
import { parseJson, putJson } from '../../storage/metadata/json.ts';
import { metadataKey } from '../../storage/metadata/keys.ts';
import type { MetadataStore } from '../../storage/metadata/metadata-store.ts';
import { type Definitions, singleNodeDefinitions } from '../definitions.ts';
import { ChangeSignal } from '../users/change-signal.ts';
import { type Acl, type Acls, CLUSTER, InvalidAclError, WILDCARD } from './acls.ts';
import { RuleIndex } from './rule-index.ts';

const ACLS = 'acls';
export const MAX_ACLS = 100_000;
const USER = 'User:';
const EVERY_USER = USER + WILDCARD;
export const MAX_TEXT_BYTES = 1024;

/** Its fields in a fixed order, so that equal rules have one key. */
function plain({ resourceType, resourceName, patternType, principal, host, operation, permission }: Acl): Acl {
  return { resourceType, resourceName, patternType, principal, host, operation, permission };
}

/** Kafka takes any principal and any host, but a denial that can never apply would protect nothing. */
function check({ resourceType, resourceName, principal, host }: Acl): void {
  if ([resourceName, principal, host].some((text) => !text || Buffer.byteLength(text) > MAX_TEXT_BYTES)) {
    throw new InvalidAclError(`an ACL's resource name, principal and host must have 1 to ${MAX_TEXT_BYTES} bytes`);
  }
  if (!principal.startsWith(USER) || principal === USER)
    throw new InvalidAclError(`an ACL's principal must be ${USER}NAME`);
  if (host !== WILDCARD && !isIP(host)) throw new InvalidAclError(`an ACL's host must be an IP address or ${WILDCARD}`);
  if (resourceType === 'cluster' && resourceName !== CLUSTER.name)
    throw new InvalidAclError(`the cluster's name is ${CLUSTER.name}`);
}

const keyOf = (acl: Acl): string => metadataKey(ACLS, JSON.stringify(Object.values(plain(acl))));

export class AclStore implements Acls {
  readonly #metadata: MetadataStore;
  readonly #definitions: Definitions;
  readonly #changes = new KeyedQueue();
  readonly #changed = new ChangeSignal();
  readonly #byKey = new Map<string, Acl>();
  readonly #byPrincipal = new Map<string, RuleIndex>();
  /** Being committed. They count against the limit. */
  #additions = 0;

  private constructor(metadata: MetadataStore, definitions: Definitions) {
    this.#metadata = metadata;
    this.#definitions = definitions;
  }

  static async open(metadata: MetadataStore, definitions = singleNodeDefinitions): Promise<AclStore> {
    const store = new AclStore(metadata, definitions);
    await definitions.follow(ACLS, {
      load: async () => {
        for (const entry of await metadata.list(ACLS)) store.#set(entry.key, parseJson<Acl>(entry));
      },
      refresh: (key) =>
        store.#changes.run(key, async () => {
          const entry = await metadata.get(key);
          store.#set(key, entry && parseJson<Acl>(entry));
        }),
    });
    return store;
  }

  list(): Acl[] {
    return [...this.#byKey.values()];
  }

  of(user: string, resourceName?: string): readonly Acl[] {
    const rulesOf = (principal: string): Acl[] => {
      const rules = this.#byPrincipal.get(principal);
      return (resourceName === undefined ? rules?.all() : rules?.near(resourceName)) ?? [];
    };
    return rulesOf(USER + user).concat(rulesOf(EVERY_USER));
  }

  async add(acl: Acl): Promise<void> {
    check(acl);
    await this.#change(keyOf(acl), plain(acl));
  }

  remove(acl: Acl): Promise<void> {
    return this.#change(keyOf(acl), undefined);
  }

  onChanged(listener: () => void): () => void {
    return this.#changed.listen(listener);
  }

  async #change(key: string, acl: Acl | undefined): Promise<void> {
    await this.#changes.run(key, async () => {
      const added = acl && !this.#byKey.has(key) ? 1 : 0;
      if (added && this.#byKey.size + this.#additions >= MAX_ACLS) {
        throw new InvalidAclError(`there may be at most ${MAX_ACLS} ACLs`);
      }
      this.#additions += added;
      try {
        await this.#metadata.commit([acl ? putJson(key, acl) : { type: 'delete', key }]);
      } finally {
        this.#additions -= added;
      }
      this.#set(key, acl);
    });
    await this.#definitions.announce([key]);
  }

  #set(key: string, acl: Acl | undefined): void {
    this.#changed.raise();
    const known = this.#byKey.get(key);
    if (known && !acl) {
      this.#byKey.delete(key);
      const rules = this.#byPrincipal.get(known.principal);
      rules?.delete(known);
      if (rules?.isEmpty) this.#byPrincipal.delete(known.principal);
    } else if (acl && !known) {
      this.#byKey.set(key, acl);
      const rules = this.#byPrincipal.get(acl.principal) ?? new RuleIndex();
      rules.add(acl);
      this.#byPrincipal.set(acl.principal, rules);
    }
  }
}
