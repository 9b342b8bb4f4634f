import type { MetadataEntry, MetadataStore } from './metadata-store.ts';

/** The keys below `rootKey`, as if they were all that there is. Closing it closes nothing. */
export function metadataUnder(rootKey: string, metadata: MetadataStore): MetadataStore {
  const prefix = `${rootKey}/`;
  const inner = (entry: MetadataEntry): MetadataEntry => ({ ...entry, key: entry.key.slice(prefix.length) });
  return {
    get failure(): unknown {
      return metadata.failure;
    },
    get: (key) => metadata.get(prefix + key).then((entry) => entry && inner(entry)),
    list: async (parent) => (await metadata.list(prefix + parent)).map(inner),
    commit: (writes) => metadata.commit(writes.map((write) => ({ ...write, key: prefix + write.key }))),
    watch: (parent, listener) => metadata.watch(prefix + parent, (key) => listener(key.slice(prefix.length))),
    close: async () => {},
  };
}
