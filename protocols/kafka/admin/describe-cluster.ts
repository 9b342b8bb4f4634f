import { authorizedClusterOperations, OPERATIONS_NOT_ASKED } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { Refusal } from '../refusal.ts';
import { defineHandler } from '../request-handler.ts';
import { array, bool, defineApi, int8, int16, int32, string } from '../wire/schema.ts';
import { SUCCESS, statusOf } from './items.ts';

const EndpointType = { brokers: 1, controllers: 2 } as const;

export const DescribeCluster = defineApi({
  name: 'DescribeCluster',
  key: 60,
  versions: '0-2',
  flexibleVersions: '0+',
  request: {
    includeClusterAuthorizedOperations: bool('0+'),
    endpointType: int8('1+', { default: EndpointType.brokers }),
    includeFencedBrokers: bool('2+'),
  },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    errorCode: int16('0+'),
    errorMessage: string('0+', { nullable: '0+', default: null }),
    endpointType: int8('1+', { default: EndpointType.brokers }),
    clusterId: string('0+'),
    controllerId: int32('0+', { default: -1 }),
    brokers: array('0+', {
      brokerId: int32('0+'),
      host: string('0+'),
      port: int32('0+'),
      rack: string('0+', { nullable: '0+', default: null }),
      isFenced: bool('2+'),
    }),
    clusterAuthorizedOperations: int32('0+', { default: OPERATIONS_NOT_ASKED }),
  },
});

const NOT_A_CONTROLLER = new Refusal(ErrorCode.MismatchedEndpointType, 'this is a broker, not a controller');
const UNKNOWN_TYPE = new Refusal(ErrorCode.UnsupportedEndpointType, 'there is no such type of endpoint');

export const describeClusterHandler = defineHandler(DescribeCluster, (request, context) => {
  if (request.endpointType !== EndpointType.brokers) {
    const refusal = request.endpointType === EndpointType.controllers ? NOT_A_CONTROLLER : UNKNOWN_TYPE;
    return { ...statusOf(refusal, context, { api: DescribeCluster.name }), clusterId: '', brokers: [] };
  }
  const { ownership } = context.broker;
  return {
    ...SUCCESS,
    clusterId: ownership.clusterId,
    controllerId: ownership.self.id,
    brokers: ownership.brokers().map((node) => ({ brokerId: node.id, ...context.connection.advertisedAddress(node) })),
    clusterAuthorizedOperations: request.includeClusterAuthorizedOperations
      ? authorizedClusterOperations(context)
      : undefined,
  };
});
