import { NO_BROKER } from '../../../../broker/ownership.ts';
import { denial } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import { awaitOwners } from '../../owners.ts';
import { logRefusal, Refusal } from '../../refusal.ts';
import { defineHandler, type RequestHandler } from '../../request-handler.ts';
import { array, defineApi, int8, int16, int32, string } from '../../wire/schema.ts';

/** Version 1 adds the key type, and version 4 asks for many keys at once. */
export const FindCoordinator = defineApi({
  name: 'FindCoordinator',
  key: 10,
  versions: '0-6',
  flexibleVersions: '3+',
  request: {
    key: string('0-3'),
    keyType: int8('1+'),
    coordinatorKeys: array('4+', 'string'),
  },
  response: {
    throttleTimeMs: int32('1+'),
    errorCode: int16('0-3'),
    errorMessage: string('1-3', { nullable: '1-3' }),
    nodeId: int32('0-3'),
    host: string('0-3'),
    port: int32('0-3'),
    coordinators: array('4+', {
      key: string('4+'),
      nodeId: int32('4+'),
      host: string('4+'),
      port: int32('4+'),
      errorCode: int16('4+'),
      errorMessage: string('4+', { nullable: '4+' }),
    }),
  },
});

const FIRST_BATCHED_VERSION = 4;
export const KeyType = { Group: 0, Transaction: 1 } as const;
const UNKNOWN_KEY_TYPE = new Refusal(ErrorCode.InvalidRequest, 'this broker coordinates groups and transactions only');
const NO_COORDINATOR = new Refusal(ErrorCode.CoordinatorNotAvailable, 'the coordinator is moving to another broker');

interface Location {
  readonly errorCode: ErrorCode;
  readonly errorMessage: string | null;
  readonly nodeId: number;
  readonly host: string;
  readonly port: number;
}

export function findCoordinatorHandler(): RequestHandler {
  return defineHandler(FindCoordinator, async ({ key, keyType, coordinatorKeys }, context) => {
    const { ownership } = context.broker;
    const isBatched = context.version >= FIRST_BATCHED_VERSION;
    const isKnownType = keyType === KeyType.Group || keyType === KeyType.Transaction;
    if (!isKnownType) logRefusal(context, UNKNOWN_KEY_TYPE, { api: FindCoordinator.name, keyType });
    else if (ownership.isCluster) {
      const bundles = new Set((isBatched ? coordinatorKeys : [key]).map((id) => ownership.bundleOf(id)));
      await awaitOwners(context, [...bundles]);
    }
    const locate = (id: string): Location => {
      if (!isKnownType) return nowhere(UNKNOWN_KEY_TYPE);
      const denied = denial(context, 'describe', keyType === KeyType.Group ? 'group' : 'transactional-id', id);
      if (denied) {
        logRefusal(context, denied, { api: FindCoordinator.name, key: id });
        return nowhere(denied);
      }
      const owner = ownership.ownerOf(ownership.bundleOf(id));
      if (owner.id === NO_BROKER.id) return nowhere(NO_COORDINATOR);
      const address = context.connection.advertisedAddress(owner);
      return { errorCode: ErrorCode.None, errorMessage: null, nodeId: owner.id, ...address };
    };
    return isBatched ? { coordinators: coordinatorKeys.map((each) => ({ key: each, ...locate(each) })) } : locate(key);
  });
}

function nowhere({ errorCode, errorMessage }: Refusal): Location {
  return { errorCode, errorMessage, nodeId: NO_BROKER.id, host: '', port: -1 };
}
