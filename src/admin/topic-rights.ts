import { type AclOperation, CLUSTER } from '../../broker/acls/acls.ts';
import { DEFAULT_NAMESPACE, type Topic } from '../../broker/topics/topics.ts';
import { forbidden, notFound } from './errors.ts';
import { quoted } from './input.ts';
import type { Call } from './route.ts';
import type { TopicDetail } from './types.ts';

type TopicName = Pick<Topic, 'namespace' | 'name'>;
type Action = TopicDetail['actions'][number];

/** What Kafka asks for. */
const NEEDS: Readonly<Record<Action, AclOperation>> = {
  browse: 'read',
  publish: 'write',
  configure: 'alter-configs',
  grow: 'alter',
  purge: 'delete',
  delete: 'delete',
};

export function mayOnTopic(
  { broker, principal }: Call,
  operation: AclOperation,
  { namespace, name }: TopicName,
): boolean {
  return broker.access.may(principal, operation, { type: 'topic', namespace, name });
}

export function checkOnTopic(call: Call, operation: AclOperation, topic: TopicName): void {
  const isOpenByCluster =
    operation === 'create' &&
    topic.namespace === DEFAULT_NAMESPACE &&
    call.broker.access.may(call.principal, operation, CLUSTER);
  if (isOpenByCluster || mayOnTopic(call, operation, topic)) return;
  throw forbidden(`${call.principal.name} may not ${operation} the topic ${quoted(topic.name)}`);
}

export function actionsOn(call: Call, topic: Topic): Action[] {
  return (Object.keys(NEEDS) as Action[]).filter((action) => mayOnTopic(call, NEEDS[action], topic));
}

export function visibleTopics(call: Call): Topic[] {
  return call.broker.topics.all().filter((topic) => mayOnTopic(call, 'describe', topic));
}

/** The one that the path names. Rights come first, so that a refusal does not tell whether it exists. */
export function topicFor(call: Call, ...actions: (Action | 'describe')[]): Topic {
  const [namespace, name] = [call.parameter('namespace'), call.parameter('name')];
  for (const action of actions) checkOnTopic(call, action === 'describe' ? action : NEEDS[action], { namespace, name });
  const topic = call.broker.topics.get(name, namespace);
  if (!topic) throw notFound(`there is no topic ${quoted(name)} in ${quoted(namespace)}`);
  return topic;
}
