import { TopicError } from '../../../broker/topics/topics.ts';
import { defineHandler } from '../request-handler.ts';
import { ConfigType, configTypeOf, defaultValueOf, itemsOf } from '../topic-configs.ts';
import { array, bool, defineApi, int8, int16, int32, type RequestOf, string } from '../wire/schema.ts';
import { alterResources, type ConfigEditor } from './config-resources.ts';

export const IncrementalAlterConfigs = defineApi({
  name: 'IncrementalAlterConfigs',
  key: 44,
  versions: '0-1',
  flexibleVersions: '1+',
  request: {
    resources: array('0+', {
      resourceType: int8('0+'),
      resourceName: string('0+'),
      configs: array('0+', {
        name: string('0+'),
        configOperation: int8('0+'),
        value: string('0+', { nullable: '0+' }),
      }),
    }),
    validateOnly: bool('0+'),
  },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    responses: array('0+', {
      errorCode: int16('0+'),
      errorMessage: string('0+', { nullable: '0+' }),
      resourceType: int8('0+'),
      resourceName: string('0+'),
    }),
  },
});

type Edit = RequestOf<typeof IncrementalAlterConfigs>['resources'][number]['configs'][number];

export const Operation = { set: 0, delete: 1, append: 2, subtract: 3 } as const;
const OPERATIONS: readonly number[] = Object.values(Operation);

function editList(list: string, { name, configOperation, value }: Edit): string {
  if (configTypeOf(name) !== ConfigType.list) {
    throw new TopicError('INVALID_CONFIG', `${name} is not a list, so nothing can be appended or subtracted`);
  }
  const items = new Set(itemsOf(list));
  for (const item of itemsOf(value ?? '')) {
    if (configOperation === Operation.append) items.add(item);
    else items.delete(item);
  }
  return [...items].join(',');
}

const EDIT_EACH: ConfigEditor<Edit> = {
  api: IncrementalAlterConfigs.name,
  problemWith({ name, configOperation, value }) {
    if (!OPERATIONS.includes(configOperation)) return `there is no config operation ${configOperation}`;
    return value === null && configOperation !== Operation.delete ? `a config cannot be null: ${name}` : undefined;
  },
  apply(edits, topic, { broker }) {
    const config = new Map<string, string | null>(topic.config);
    for (const edit of edits) {
      const { name, configOperation, value } = edit;
      if (configOperation === Operation.delete) config.delete(name);
      else if (configOperation === Operation.set) config.set(name, value);
      else config.set(name, editList(config.get(name) ?? defaultValueOf(broker.topics, name), edit));
    }
    return [...config].map(([name, value]) => ({ name, value }));
  },
};

export const incrementalAlterConfigsHandler = defineHandler(IncrementalAlterConfigs, async (request, context) => ({
  responses: await alterResources(request, EDIT_EACH, context),
}));
