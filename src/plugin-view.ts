import type { BrokerView } from '../protocols/handler.ts';
import { metadataKey } from '../storage/metadata/keys.ts';
import type { MetadataStore } from '../storage/metadata/metadata-store.ts';

const PLUGINS = 'plugins';

function confinedTo(root: string, metadata: MetadataStore): MetadataStore {
  return {
    get failure(): unknown {
      return metadata.failure;
    },
    get: (key) => metadata.get(key),
    list: (parent) => metadata.list(parent),
    watch: (parent, listener) => metadata.watch(parent, listener),
    async commit(writes): Promise<void> {
      const stray = writes.find(({ type, key }) => type !== 'check' && !key.startsWith(`${root}/`));
      if (stray) throw new RangeError(`this plug-in's keys must start with ${root}/, and ${stray.key} does not`);
      await metadata.commit(writes);
    },
    close: () => Promise.reject(new Error('only the broker closes the metadata store')),
  };
}

/** Keeps what a plug-in stores apart from the broker's own state and from other plug-ins', whatever it is named. */
export function viewForPlugin(broker: BrokerView, plugin: string): BrokerView {
  return {
    ...broker,
    metadata: confinedTo(metadataKey(PLUGINS, plugin), broker.metadata),
    stateLog: (name, bundle) => broker.stateLog(`${PLUGINS}.${plugin}.${name}`, bundle),
  };
}
