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
const UNKNOWN_KEY_TYPE = new Refusal(ErrorCode.InvalidRequest, 'this broker coordinates groups and transactions only');

interface Location {
  readonly errorCode: ErrorCode;
  readonly errorMessage: string | null;
  readonly nodeId: number;
  readonly host: string;
  readonly port: number;
}

export function findCoordinatorHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(FindCoordinator, ({ key, keyType, coordinatorKeys }, context) => {
    const refusal = keyType === KeyType.Group || keyType === KeyType.Transaction ? undefined : refuse(keyType, context);
    const locate = (id: string): Location => {
      if (refusal) return refusal;
      const owner = coordinator.ownerOf(id);
      const address = context.connection.advertisedAddress(owner);
      return { errorCode: ErrorCode.None, errorMessage: null, nodeId: owner.id, ...address };
    };
    if (context.version < FIRST_BATCHED_VERSION) return locate(key);
    return { coordinators: coordinatorKeys.map((each) => ({ key: each, ...locate(each) })) };
  });
}

function refuse(keyType: number, context: RequestContext): Location {
  logRefusal(context, UNKNOWN_KEY_TYPE, { api: FindCoordinator.name, keyType });
  const { errorCode, errorMessage } = UNKNOWN_KEY_TYPE;
  return { errorCode, errorMessage, nodeId: -1, host: '', port: -1 };
}
