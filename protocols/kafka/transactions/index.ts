import type { RequestHandler } from '../request-handler.ts';
import type { TransactionCoordinator } from './coordinator.ts';
import { addOffsetsToTxnHandler } from './requests/add-offsets-to-txn.ts';
import { addPartitionsToTxnHandler } from './requests/add-partitions-to-txn.ts';
import { describeTransactionsHandler } from './requests/describe-transactions.ts';
import { endTxnHandler } from './requests/end-txn.ts';
import { listTransactionsHandler } from './requests/list-transactions.ts';

const HANDLERS = [
  addPartitionsToTxnHandler,
  addOffsetsToTxnHandler,
  endTxnHandler,
  describeTransactionsHandler,
  listTransactionsHandler,
];

export function transactionHandlers(coordinator: TransactionCoordinator): RequestHandler[] {
  return HANDLERS.map((handlerFor) => handlerFor(coordinator));
}
