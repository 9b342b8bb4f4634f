// Preloaded into the broker, with --expose-gc. Each SIGUSR2 prints what is left after a full collection.
import { json } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import { getHeapSnapshot } from 'node:v8';

/** A collection can free objects whose finalizers, on a later turn, let go of more. */
const COLLECTIONS = 4;
let reportCount = 0;

process.on('SIGUSR2', async () => {
  for (let count = 0; count < COLLECTIONS; count++) {
    await delay(20);
    globalThis.gc();
  }
  const { arrayBuffers } = process.memoryUsage();
  console.log(`heap-probe ${++reportCount} ${await objectBytes()} ${arrayBuffers}`);
});

/** Code and its tables grow for as long as the compiler finds work, and hold no queue. Buffers are counted apart. */
async function objectBytes() {
  const { snapshot, nodes, strings } = await json(getHeapSnapshot());
  const { node_fields: fields, node_types: types } = snapshot.meta;
  const [typeField, nameField, sizeField] = ['type', 'name', 'self_size'].map((field) => fields.indexOf(field));
  let bytes = 0;
  for (let node = 0; node < nodes.length; node += fields.length) {
    const type = types[typeField][nodes[node + typeField]];
    // V8 lists the code that depends on each shape of object in one of these.
    const isCode = type === 'code' || strings[nodes[node + nameField]] === 'system / WeakArrayList';
    if (!isCode && type !== 'native') bytes += nodes[node + sizeField];
  }
  return bytes;
}
