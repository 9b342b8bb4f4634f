import type { Peers } from '../../broker/peers.ts';
import type { BrokerView } from '../../protocols/handler.ts';
import { metadataKey } from '../../storage/metadata/keys.ts';
import type { MetadataStore } from '../../storage/metadata/metadata-store.ts';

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

function namedApart(prefix: string, peers: Peers): Peers {
  const own = <Method extends { name: string }>(method: Method): Method => ({ ...method, name: prefix + method.name });
  return {
    serve: (method, handler) => peers.serve(own(method), handler),
    call: (broker, method, request, options) => peers.call(broker, own(method), request, options),
    callOwner: (bundle, method, request, options) => peers.callOwner(bundle, own(method), request, options),
    serveStream: (method, accept) => peers.serveStream(own(method), accept),
    openStream: (bundle, method, header, options) => peers.openStream(bundle, own(method), header, options),
  };
}

/** Keeps what a plug-in stores apart from the broker's own state and from other plug-ins', whatever it is named. */
export function viewForPlugin(broker: BrokerView, plugin: string): BrokerView {
  const root = metadataKey(PLUGINS, plugin);
  return {
    ...broker,
    metadata: confinedTo(root, broker.metadata),
    metadataOf: (bundle) => confinedTo(root, broker.metadataOf(bundle)),
    peers: namedApart(`${PLUGINS}.${plugin}.`, broker.peers),
    stateLog: (name, bundle) => broker.stateLog(`${PLUGINS}.${plugin}.${name}`, bundle),
  };
}
