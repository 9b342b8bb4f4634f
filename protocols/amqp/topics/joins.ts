import type { Topic } from '../../../broker/topics/topics.ts';
import type { BrokerView } from '../../handler.ts';
import { Queue } from '../queues/queue.ts';
import type { ChangeGuard, ProposedChange } from '../topology/topology.ts';
import { HostTopics } from './host-topics.ts';
import { checkBinding, checkPolicies, checkUnbinding } from './join-rules.ts';
import type { JoinSettings } from './join-settings.ts';
import { LinkStore } from './link-store.ts';
import { TopicWriter } from './topic-writer.ts';

interface Group {
  readonly members: Map<Queue, JoinSettings>;
  readonly writer: TopicWriter;
}

/** Which of one virtual host's queues are on which topic. */
export class Joins {
  readonly topics: HostTopics;
  readonly links: LinkStore;
  /** Those that are on a topic or have been, and so may hand out its records. */
  readonly queues = new Set<Queue>();
  readonly #addGuard: (guard: ChangeGuard) => () => void;
  readonly #groups = new Map<string, Group>();
  readonly #streams = new Set<Queue>();
  /** The topics that a queue shares with another because of a policy. Only these need their bindings watched. */
  readonly #guarded = new Set<string>();
  #removeGuard: (() => void) | undefined;
  #unwatch: (() => void)[] = [];

  constructor(broker: BrokerView, virtualHost: string, addGuard: (guard: ChangeGuard) => () => void) {
    this.topics = new HostTopics(broker, virtualHost);
    this.links = new LinkStore(this.topics, virtualHost);
    this.#addGuard = addGuard;
  }

  get isEmpty(): boolean {
    return this.#groups.size === 0;
  }

  get hasStreams(): boolean {
    return this.#streams.size > 0;
  }

  /** Whether the topic has been deleted under its queues, so that the next message for them creates it again. */
  isDeleted(topic: string): boolean {
    const group = this.#groups.get(topic);
    if (!group || group.writer.hasTopic) return false;
    return [...group.members.keys()].every(({ join }) => join?.hasJoined);
  }

  /** Returns the topic's writer, which all of its queues share. */
  enter(queue: Queue, settings: JoinSettings): TopicWriter {
    const { topic } = settings;
    if (this.#groups.size === 0) this.#watchTopics();
    const group = this.#groups.get(topic) ?? { members: new Map(), writer: new TopicWriter(this.topics, topic) };
    this.#groups.set(topic, group);
    group.members.set(queue, settings);
    if (queue.type === 'stream') this.#streams.add(queue);
    this.#updateGuard(topic, group);
    return group.writer;
  }

  leave(queue: Queue, topic: string): void {
    const group = this.#groups.get(topic);
    if (!group?.members.delete(queue)) return;
    this.#streams.delete(queue);
    this.#updateGuard(topic, group);
    if (group.members.size === 0) this.#groups.delete(topic);
    if (this.#groups.size === 0) this.#unwatchTopics();
  }

  /** Policies change in turn anyway, so checking them needs no guard. */
  check(change: ProposedChange): void {
    if (change.kind === 'policies') checkPolicies(change.queues, (topic) => this.#groups.get(topic)?.members);
  }

  async stop(): Promise<void> {
    this.#unwatchTopics();
    await Promise.all([...this.#groups.values()].map(({ writer }) => writer.settled()));
  }

  #updateGuard(topic: string, { members }: Group): void {
    const isShared = members.size > 1 && [...members.values()].some(({ isByPolicy }) => isByPolicy);
    if (isShared) this.#guarded.add(topic);
    else this.#guarded.delete(topic);
    if (this.#guarded.size > 0) {
      this.#removeGuard ??= this.#addGuard((change) => this.#guardBindings(change));
    } else {
      this.#removeGuard?.();
      this.#removeGuard = undefined;
    }
  }

  #guardBindings(change: ProposedChange): void {
    if (change.kind === 'policies' || !(change.binding.target instanceof Queue)) return;
    const queue = change.binding.target;
    const group = this.#groups.get(queue.join?.settings?.topic ?? '');
    const check = change.kind === 'bind' ? checkBinding : checkUnbinding;
    if (group) check(change.binding, queue, group.members);
  }

  #watchTopics(): void {
    const { broker, namespace } = this.topics;
    const follow = (topic: Topic): void => {
      if (topic.namespace !== namespace) return;
      for (const queue of this.#groups.get(topic.name)?.members.keys() ?? []) queue.join?.onTopicChanged();
    };
    this.#unwatch = [broker.topics.onChanged(follow), broker.topics.onDeleted(follow)];
  }

  #unwatchTopics(): void {
    for (const unwatch of this.#unwatch.splice(0)) unwatch();
  }
}
