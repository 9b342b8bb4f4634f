import { singleNodeOwnership } from '../../ownership.ts';
import { LocalPeers } from '../../peers.ts';
import { SubscriptionsRig } from '../../topics/test-support/subscriptions-rig.ts';
import { Operations } from '../operations.ts';

export const EVERYTHING = { limit: 1000, maxValueBytes: 1000 };

/** A topic of one partition, with the operations on it and a count of the store's reads. */
export class OperationsRig extends SubscriptionsRig {
  config = {};
  operations;
  reads = 0;
  before = (operation) => {
    if (operation === 'read') this.reads++;
  };

  async open() {
    const storage = await super.open();
    const { topics, subscriptions, clock } = this;
    const cluster = { peers: new LocalPeers(), ownership: singleNodeOwnership('cluster', 4) };
    const operations = new Operations({ ...cluster, topics, subscriptions, messageClock: clock, livenessClock: clock });
    this.operations = await operations.topics();
    return storage;
  }

  at(offset, more = {}) {
    return { topic: this.topic, partition: 0, offset, ...more };
  }

  async lag(offset, more = {}) {
    const [lag] = await this.operations.lags([this.at(offset, more)]);
    return lag;
  }

  /** Every page of a query. */
  async pages(reading, query) {
    const pages = [];
    do pages.push(await this.operations.browse([reading], { ...EVERYTHING, ...query, after: pages.at(-1)?.next }));
    while (pages.at(-1).next !== null);
    return pages;
  }
}

export async function openOperationsRig(options = {}, config = {}) {
  const rig = new OperationsRig(options);
  rig.config = config;
  await rig.open();
  return rig;
}
