import { type Topic, type TopicChange, TopicError } from '../../../broker/topics/topics.ts';
import { clusterDenial, denial } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { topicByName } from '../partitions.ts';
import { Refusal, refusalForChange } from '../refusal.ts';
import { distinctBy, repeatsIn } from '../repeats.ts';
import type { RequestContext } from '../request-handler.ts';
import { checkConfigs, logConfigsWithoutEffect } from '../topic-configs.ts';
import { mapInWaves, type Status, statusOf } from './items.ts';

export const ResourceType = { topic: 2, broker: 4, brokerLogger: 8, clientMetrics: 16, group: 32 } as const;

export interface Resource {
  readonly resourceType: number;
  readonly resourceName: string;
}

type Edited<Edit> = Resource & { readonly configs: readonly Edit[] };

/** What tells AlterConfigs from IncrementalAlterConfigs. */
export interface ConfigEditor<Edit> {
  readonly api: string;
  /** What makes an edit malformed, whatever the topic. */
  problemWith(edit: Edit): string | undefined;
  /** All of the topic's own configs after the edits. May throw a `TopicError`. */
  apply(edits: readonly Edit[], topic: Topic, context: RequestContext): { name: string; value: string | null }[];
}

export const NO_SUCH_CONFIGS = new Refusal(
  ErrorCode.InvalidRequest,
  'only topics and brokers have configs in Headrace',
);
const REPEATED = new Refusal(ErrorCode.InvalidRequest, 'the request names the resource twice');
const REPEATED_CONFIG = new Refusal(ErrorCode.InvalidRequest, 'the request names a config twice');
const READ_ONLY = new Refusal(
  ErrorCode.InvalidRequest,
  "broker configs are read-only in Headrace: set the config on a topic, or change the broker's settings and restart it",
);

export const resourceKey = ({ resourceType, resourceName }: Resource): string => `${resourceType}/${resourceName}`;

/** Whatever is neither a topic's nor a group's is the cluster's. */
export function configsDenial(
  { resourceType, resourceName }: Resource,
  operation: 'describe-configs' | 'alter-configs',
  context: RequestContext,
): Refusal | undefined {
  if (resourceType === ResourceType.topic) return denial(context, operation, 'topic', resourceName);
  if (resourceType === ResourceType.group) return denial(context, operation, 'group', resourceName);
  return clusterDenial(context, operation);
}

function targetOf<Edit extends { name: string }>(
  { resourceType, resourceName, configs }: Edited<Edit>,
  editor: ConfigEditor<Edit>,
  context: RequestContext,
): Topic | Refusal {
  if (resourceType === ResourceType.broker) return READ_ONLY;
  if (resourceType !== ResourceType.topic) return NO_SUCH_CONFIGS;
  if (repeatsIn(configs.map(({ name }) => name)).size > 0) return REPEATED_CONFIG;
  const problem = configs.map((edit) => editor.problemWith(edit)).find((found) => found !== undefined);
  return problem ? new Refusal(ErrorCode.InvalidRequest, problem) : topicByName(context.broker, resourceName);
}

async function alter<Edit extends { name: string }>(
  resource: Edited<Edit>,
  validateOnly: boolean,
  editor: ConfigEditor<Edit>,
  context: RequestContext,
): Promise<Topic | Refusal> {
  const { topics } = context.broker;
  const topic = configsDenial(resource, 'alter-configs', context) ?? targetOf(resource, editor, context);
  if (topic instanceof Refusal) return topic;
  const decide = (current: Topic): TopicChange => {
    const config = checkConfigs(topics, editor.apply(resource.configs, current, context));
    if (config instanceof Refusal) throw new TopicError('INVALID_CONFIG', config.errorMessage ?? '');
    return { config };
  };
  if (validateOnly) return topics.validateUpdate(topic, decide(topic));
  const changed = await topics.update(topic, decide);
  const names = resource.configs.map(({ name }) => name);
  logConfigsWithoutEffect(context, changed, names);
  return changed;
}

/** Makes all of a resource's edits or none, and gives one result for each resource. */
export function alterResources<Edit extends { name: string }>(
  { resources, validateOnly }: { resources: readonly Edited<Edit>[]; validateOnly: boolean },
  editor: ConfigEditor<Edit>,
  context: RequestContext,
): Promise<(Resource & Status)[]> {
  const repeats = repeatsIn(resources.map(resourceKey));
  const refuse = (error: unknown): Refusal => refusalForChange(error, context.broker.ownership);
  return mapInWaves(distinctBy(resources, resourceKey), async (resource) => {
    const { resourceType, resourceName } = resource;
    const outcome = repeats.has(resourceKey(resource))
      ? REPEATED
      : await alter(resource, validateOnly, editor, context).catch(refuse);
    return {
      resourceType,
      resourceName,
      ...statusOf(outcome, context, { api: editor.api, resourceType, resourceName }),
    };
  });
}
