import type { Command } from 'commander';
import type { BacklogId, TopicId } from '../../admin/types.ts';
import { usageFailure } from './flag-values.ts';
import { type KindName, readerId, type ScopeFlags } from './reader-kinds.ts';

export type SourceFlags = ScopeFlags & { readonly [Kind in KindName]?: string };

/** A topic, a reader's backlog, or the part of that backlog which is in one topic. */
export type Source =
  { readonly topic: TopicId; readonly reader?: undefined } | { readonly topic?: TopicId; readonly reader: BacklogId };

export function addSourceFlags(command: Command, kinds: readonly KindName[]): Command {
  for (const kind of kinds) command.option(`--${kind} <name>`, `what waits for this ${kind}`);
  return addScopeFlags(command.argument('[topic]'));
}

export function addScopeFlags(command: Command): Command {
  return command
    .option('--vhost <name>', "the queue's virtual host, if not /")
    .option('--namespace <name>', "the topic's, if not public/default");
}

/** A flag that did nothing would have the command work on a namesake elsewhere. */
export function checkScope(isInVirtualHost: boolean, { vhost, namespace }: ScopeFlags): void {
  if (isInVirtualHost && namespace !== undefined) throw usageFailure('--namespace is for a topic; use --vhost');
  if (!isInVirtualHost && vhost !== undefined)
    throw usageFailure("a topic has a --namespace, such as amqp/shop for the virtual host shop's");
}

export function sourceOf(topicName: string | undefined, flags: SourceFlags, kinds: readonly KindName[]): Source {
  const [kind, second] = kinds.filter((each) => flags[each] !== undefined);
  if (second) throw usageFailure(`choose one of --${kind} and --${second}`);
  checkScope(kind === 'queue' || kind === 'forwarder', flags);
  if (kind === 'group' && flags.namespace !== undefined)
    throw usageFailure('groups are all in public/default; leave out --namespace');
  const topic = topicName === undefined ? undefined : { name: topicName, namespace: flags.namespace };
  if (kind) return { topic, reader: readerId(kind, flags[kind] ?? '', { ...flags, topic: topicName }) };
  if (topic) return { topic };
  throw usageFailure(`name a topic, or add one of ${kinds.map((each) => `--${each}`).join(', ')}`);
}
