import { KeyedQueue } from '../../storage/keyed-queue.ts';
import { parseJson, putJson } from '../../storage/metadata/json.ts';
import { metadataKey } from '../../storage/metadata/keys.ts';
import type { MetadataStore } from '../../storage/metadata/metadata-store.ts';
import { type Definitions, singleNodeDefinitions } from '../definitions.ts';
import { ChangeSignal } from '../users/change-signal.ts';
import { type Acl, type Acls, InvalidAclError, WILDCARD } from './acls.ts';

const ACLS = 'acls';
export const MAX_ACLS = 100_000;
const MAX_TEXT_BYTES = 1024;

/** Its fields in a fixed order, so that equal rules have one key. */
function plain({ resourceType, resourceName, patternType, principal, host, operation, permission }: Acl): Acl {
  return { resourceType, resourceName, patternType, principal, host, operation, permission };
}

const keyOf = (acl: Acl): string => metadataKey(ACLS, JSON.stringify(Object.values(plain(acl))));

export class AclStore implements Acls {
  readonly #metadata: MetadataStore;
  readonly #definitions: Definitions;
  readonly #changes = new KeyedQueue();
  readonly #changed = new ChangeSignal();
  readonly #byKey = new Map<string, Acl>();
  readonly #byPrincipal = new Map<string, Set<Acl>>();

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

  *of(user: string): Iterable<Acl> {
    yield* this.#byPrincipal.get(`User:${user}`) ?? [];
    yield* this.#byPrincipal.get(`User:${WILDCARD}`) ?? [];
  }

  async add(acl: Acl): Promise<void> {
    if ([acl.resourceName, acl.principal, acl.host].some((text) => !text || Buffer.byteLength(text) > MAX_TEXT_BYTES)) {
      throw new InvalidAclError(`an ACL's resource name, principal and host must have 1 to ${MAX_TEXT_BYTES} bytes`);
    }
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
      if (acl && !this.#byKey.has(key) && this.#byKey.size >= MAX_ACLS) {
        throw new InvalidAclError(`there may be at most ${MAX_ACLS} ACLs`);
      }
      await this.#metadata.commit([acl ? putJson(key, acl) : { type: 'delete', key }]);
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
      if (rules?.delete(known) && rules.size === 0) this.#byPrincipal.delete(known.principal);
    } else if (acl && !known) {
      this.#byKey.set(key, acl);
      this.#byPrincipal.set(acl.principal, (this.#byPrincipal.get(acl.principal) ?? new Set<Acl>()).add(acl));
    }
  }
}
