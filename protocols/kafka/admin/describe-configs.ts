import { ErrorCode } from '../error-codes.ts';
import { topicByValidName } from '../partitions.ts';
import { Refusal } from '../refusal.ts';
import { distinctBy } from '../repeats.ts';
import { defineHandler, type RequestContext } from '../request-handler.ts';
import { type DescribedConfig, describeConfigs } from '../topic-configs.ts';
import { array, bool, defineApi, int8, int16, int32, string } from '../wire/schema.ts';
import { describeBrokerConfigs } from './broker-configs.ts';
import { configsDenial, NO_SUCH_CONFIGS, type Resource, ResourceType, resourceKey } from './config-resources.ts';
import { statusOf } from './items.ts';

export const DescribeConfigs = defineApi({
  name: 'DescribeConfigs',
  key: 32,
  versions: '1-4',
  flexibleVersions: '4+',
  request: {
    resources: array('0+', {
      resourceType: int8('0+'),
      resourceName: string('0+'),
      configurationKeys: array('0+', 'string', { nullable: '0+' }),
    }),
    includeSynonyms: bool('1+'),
    includeDocumentation: bool('3+'),
  },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    results: array('0+', {
      errorCode: int16('0+'),
      errorMessage: string('0+', { nullable: '0+' }),
      resourceType: int8('0+'),
      resourceName: string('0+'),
      configs: array('0+', {
        name: string('0+'),
        value: string('0+', { nullable: '0+' }),
        readOnly: bool('0+'),
        configSource: int8('1+', { default: -1 }),
        isSensitive: bool('0+'),
        synonyms: array('1+', { name: string('1+'), value: string('1+', { nullable: '0+' }), source: int8('1+') }),
        configType: int8('3+'),
        documentation: string('3+', { nullable: '0+' }),
      }),
    }),
  },
});

function configsOf({ resourceType, resourceName }: Resource, context: RequestContext): DescribedConfig[] | Refusal {
  const { broker } = context;
  if (resourceType === ResourceType.topic) {
    const topic = topicByValidName(broker, resourceName);
    return topic instanceof Refusal ? topic : describeConfigs(broker.topics, topic);
  }
  if (resourceType !== ResourceType.broker) return NO_SUCH_CONFIGS;
  // The empty name asks for what was altered for all brokers at once, and nothing can be.
  if (resourceName === '') return [];
  const { id } = broker.ownership.self;
  if (resourceName === String(id)) return describeBrokerConfigs(context);
  return new Refusal(ErrorCode.InvalidRequest, `this is broker ${id}, not ${resourceName}`);
}

export const describeConfigsHandler = defineHandler(DescribeConfigs, (request, context) => ({
  results: distinctBy(request.resources, resourceKey).map((resource) => {
    const { resourceType, resourceName } = resource;
    const found = configsDenial(resource, 'describe-configs', context) ?? configsOf(resource, context);
    const keys = new Set(resource.configurationKeys);
    const wanted = found instanceof Refusal ? [] : found.filter(({ name }) => keys.size === 0 || keys.has(name));
    return {
      ...statusOf(found, context, { api: DescribeConfigs.name, resourceType, resourceName }),
      resourceType,
      resourceName,
      configs: wanted.map((config) => ({
        ...config,
        readOnly: resourceType === ResourceType.broker,
        isSensitive: false,
        synonyms: request.includeSynonyms ? config.synonyms : [],
        documentation: request.includeDocumentation ? config.documentation : null,
      })),
    };
  }),
}));
