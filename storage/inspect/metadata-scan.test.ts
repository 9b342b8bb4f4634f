import { join } from 'node:path';
import t from 'tap';
import { Dice } from '../../compat-tests/fuzz/dice.ts';
import { nodeDisk } from '../disk/node-disk.ts';
import { openLmdbMetadataStore } from '../metadata/lmdb/lmdb-metadata-store.ts';
import type { MetadataWrite } from '../metadata/metadata-store.ts';
import { Findings } from './findings.ts';
import { scanMetadata } from './metadata-scan.ts';

t.test('the walk over pages finds what the library holds, after every commit', async (t) => {
  const directory = t.testdir();
  const store = await openLmdbMetadataStore(directory);
  t.teardown(() => store.close());
  const dice = Dice.family('metadata', '')(0);
  const someWrite = (deletedPercent: number): MetadataWrite => {
    const number = dice.below(600);
    const key = `keys/${number}${'k'.repeat(number % 7 === 0 ? 1500 : 0)}`;
    const value = Buffer.alloc(dice.pick([0, 1, 50, 333, 2100, 20_001]), number);
    return dice.chance(deletedPercent) ? { type: 'delete', key } : { type: 'put', key, value };
  };
  for (const deletedPercent of [0, 0, 0, 10, 50, 90, 100, 100, 0]) {
    const findings = new Findings();
    const { entries } = await scanMetadata(nodeDisk, join(directory, 'data.mdb'), findings);
    t.strictSame(findings.damage.listed, []);
    const digest = (all) =>
      Array.from(all, ({ key, version, value }) => `${key} ${version} ${value.toString('base64')}`).join();
    t.ok(digest(entries.values()) === digest(await store.list('keys')), `${entries.size} keys`);
    const ephemeral = { type: 'put', key: 'passing', value: Buffer.alloc(1), ephemeral: true } as const;
    await store.commit([...dice.list(400, 400, () => someWrite(deletedPercent)), ephemeral]);
  }
});
