import t from 'tap';
import { testAgainstMemoryStore, testMetadataContract } from '../../storage/metadata/test-support/metadata-contract.ts';
import { openClusterStorage } from './test-support/storage.ts';
import { openStore } from './test-support/zookeeper-stores.ts';

const { zookeeper, stop } = await openClusterStorage();
t.teardown(stop);
const open = async (t) => (await openStore(t, zookeeper)).store;

testMetadataContract(t, 'zookeeper', open);
testAgainstMemoryStore(t, 'zookeeper', open);
