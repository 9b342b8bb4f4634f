import type { Access, Principal } from '../../../broker/access.ts';
import { Refusal } from '../wire/errors.ts';
import { formatTopicName, type TopicName } from '../wire/topic-name.ts';

export type TopicOperation = 'describe' | 'read' | 'write' | 'create';

const VERBS: Record<TopicOperation, string> = {
  describe: 'look up',
  read: 'consume from',
  write: 'produce to',
  create: 'create',
};

/** What one client may do to topics. Every answer is as of now. */
export class TopicRights {
  readonly #access: Access;
  readonly #principal: Principal;

  constructor(access: Access, principal: Principal) {
    this.#access = access;
    this.#principal = principal;
  }

  may(operation: TopicOperation, { namespace, name }: TopicName): boolean {
    return this.#access.may(this.#principal, operation, { type: 'topic', namespace, name });
  }

  /** `named` is the client's name for it, which unlike the topic's own does not tell whether it exists. */
  check(operation: TopicOperation, topic: TopicName, named = topic): void {
    if (!this.may(operation, topic)) throw this.refusal(operation, named);
  }

  refusal(operation: TopicOperation, topic: TopicName): Refusal {
    const reason = `the user '${this.#principal.name}' may not ${VERBS[operation]} ${formatTopicName(topic)}`;
    return new Refusal('AuthorizationError', reason);
  }
}
