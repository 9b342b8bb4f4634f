import type { Duplex } from 'node:stream';
import type { Interceptor, Subject, TestControls } from '../../interceptor.ts';
import type { InterceptedLink } from '../connection/connection.ts';
import { type NativeContext, SUBSCRIPTION_OWNER } from '../context.ts';
import { FaultyLink } from './faulty-link.ts';
import { SUBJECTS, whyUnplayable } from './request-types.ts';

/** All that the native handler does differently under the test profile. */
export class TestProfile implements TestControls {
  readonly requestTypes = [...SUBJECTS.keys()];
  readonly refusalOf = whyUnplayable;
  readonly #context: NativeContext;
  readonly #interceptor: Interceptor;

  constructor(context: NativeContext, interceptor: Interceptor) {
    this.#context = context;
    this.#interceptor = interceptor;
  }

  linkFor(socket: Duplex): InterceptedLink {
    return new FaultyLink(socket, this.#interceptor, this.#context.resolver);
  }

  subjectsOf(type: string): readonly Subject[] {
    return SUBJECTS.get(type) ?? [];
  }

  /** A consumer that is still running is closed, and subscribes afresh. Schemas and sequence ids go with their topics. */
  async reset(): Promise<void> {
    const { subscriptions, topics } = this.#context.broker;
    const deletions = subscriptions.ownedBy(SUBSCRIPTION_OWNER).map(({ topicId, partition, owner, name }) => {
      const topic = topics.getById(topicId);
      return topic && subscriptions.delete(topic, partition, { owner, name });
    });
    await Promise.all(deletions);
  }
}
