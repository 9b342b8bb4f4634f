import { DEFAULT_NAMESPACE } from '../../../broker/topics/topics.ts';
import type { BrokerView } from '../../handler.ts';
import { clusterDenial } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { Refusal } from '../refusal.ts';
import { defineHandler } from '../request-handler.ts';
import { array, defineApi, int8, int16, int32, string } from '../wire/schema.ts';
import { ResourceType } from './config-resources.ts';
import { statusOf } from './items.ts';

export const ListConfigResources = defineApi({
  name: 'ListConfigResources',
  key: 74,
  versions: '0-1',
  flexibleVersions: '0+',
  request: { resourceTypes: array('1+', 'int8') },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    errorCode: int16('0+'),
    configResources: array('0+', {
      resourceName: string('0+'),
      resourceType: int8('1+', { default: ResourceType.clientMetrics }),
    }),
  },
});

const ALL_TYPES: readonly number[] = Object.values(ResourceType);
const UNKNOWN_TYPE = new Refusal(ErrorCode.UnsupportedVersion, 'there is no such type of resource');

function namesOf(resourceType: number, broker: BrokerView): string[] {
  if (resourceType === ResourceType.topic) return broker.topics.list(DEFAULT_NAMESPACE).map(({ name }) => name);
  return resourceType === ResourceType.broker ? broker.ownership.brokers().map(({ id }) => String(id)) : [];
}

export const listConfigResourcesHandler = defineHandler(ListConfigResources, ({ resourceTypes }, context) => {
  const isKnown = resourceTypes.every((type) => ALL_TYPES.includes(type));
  const refusal = clusterDenial(context, 'describe-configs') ?? (isKnown ? undefined : UNKNOWN_TYPE);
  if (refusal) return { ...statusOf(refusal, context, { api: ListConfigResources.name }), configResources: [] };
  // Version 0 was ListClientMetricsResources.
  const implied = context.version === 0 ? [ResourceType.clientMetrics] : ALL_TYPES;
  const configResources = [...new Set(resourceTypes.length > 0 ? resourceTypes : implied)].flatMap((resourceType) =>
    namesOf(resourceType, context.broker).map((resourceName) => ({ resourceName, resourceType })),
  );
  return { errorCode: ErrorCode.None, configResources };
});
