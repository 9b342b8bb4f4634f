import t from 'tap';
import { openLmdbMetadataStore } from './lmdb/lmdb-metadata-store.ts';
import { MemoryMetadataStore } from './memory/memory-metadata-store.ts';
import { testAgainstMemoryStore, testMetadataContract } from './test-support/metadata-contract.ts';

const openLmdb = (t) => openLmdbMetadataStore(t.testdir());

testMetadataContract(t, 'memory', async () => new MemoryMetadataStore());
testMetadataContract(t, 'lmdb', openLmdb);
testAgainstMemoryStore(t, 'lmdb', openLmdb);
