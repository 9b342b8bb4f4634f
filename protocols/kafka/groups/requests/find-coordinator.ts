import { NO_TRANSACTIONS } from '../../batch-admission.ts';
import { ErrorCode } from '../../error-codes.ts';
import { logRefusal, Refusal } from '../../refusal.ts';
import { defineHandler, type RequestContext, type RequestHandler } from '../../request-handler.ts';
import { array, defineApi, int8, int16, int32, string } from '../../wire/schema.ts';
import type { Coordinator } from '../coordinator.ts';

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
const KeyType = { Group: 0, Transaction: 1 } as const;
const GROUPS_ONLY = new Refusal(ErrorCode.InvalidRequest, 'this broker coordinates consumer groups only');

interface Location {
  readonly errorCode: ErrorCode;
  readonly errorMessage: string | null;
  readonly nodeId: number;
  readonly host: string;
  readonly port: number;
}

export function findCoordinatorHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(FindCoordinator, ({ key, keyType, coordinatorKeys }, context) => {
    const refusal = keyType === KeyType.Group ? undefined : refuse(keyType, context);
    const locate = (groupId: string): Location => {
      if (refusal) return refusal;
      const owner = coordinator.ownerOf(groupId);
      const address = context.connection.advertisedAddress(owner);
      return { errorCode: ErrorCode.None, errorMessage: null, nodeId: owner.id, ...address };
    };
    if (context.version < FIRST_BATCHED_VERSION) return locate(key);
    return { coordinators: coordinatorKeys.map((each) => ({ key: each, ...locate(each) })) };
  });
}

function refuse(keyType: number, context: RequestContext): Location {
  const refusal = keyType === KeyType.Transaction ? NO_TRANSACTIONS : GROUPS_ONLY;
  logRefusal(context, refusal, { api: FindCoordinator.name, keyType });
  return { errorCode: refusal.errorCode, errorMessage: refusal.errorMessage, nodeId: -1, host: '', port: -1 };
}
