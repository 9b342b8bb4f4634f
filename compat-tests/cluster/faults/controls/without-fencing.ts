import { EPOCHS } from '../../../../broker/cluster/records.ts';
import { Bookie } from '../../../../storage/ledger/bookkeeper/bookies/bookie.ts';
import { Operation, readRequest } from '../../../../storage/ledger/bookkeeper/wire/requests.ts';
import { Committer } from '../../../../storage/metadata/zookeeper/committer.ts';

// Recovery finds a ledger's end with plain reads, so the bookies go on taking entries from its old writer.
const { ask } = Bookie.prototype;
Bookie.prototype.ask = function (this: Bookie, lane, request) {
  const { operation, ledgerId, entryId } = request;
  return ask.call(this, lane, operation === Operation.read ? readRequest(ledgerId, entryId) : request);
};

// No commit checks its bundle's epoch.
const { commit } = Committer.prototype;
Committer.prototype.commit = function (this: Committer, writes) {
  return commit.call(
    this,
    writes.filter(({ type, key }) => type !== 'check' || !key.startsWith(`${EPOCHS}/`)),
  );
};
