import type { Handlers } from '../connection/session.ts';
import { NO_TRANSACTIONS } from '../topics/topic-resolver.ts';
import { Refusal } from '../wire/errors.ts';

const refusing = (reason: string) => (): never => {
  throw new Refusal('NotAllowedError', reason);
};

export const unsupportedHandlers: Handlers<'connectCoordinator' | 'newTransaction' | 'watchTopicList'> = {
  connectCoordinator: refusing(NO_TRANSACTIONS),
  newTransaction: refusing(NO_TRANSACTIONS),
  watchTopicList: refusing('topic lists cannot be watched; poll them'),
};
