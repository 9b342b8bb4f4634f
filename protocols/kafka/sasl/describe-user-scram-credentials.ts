import type { ScramAlgorithm } from '../../../broker/users/scram.ts';
import { SUCCESS, statusOf } from '../admin/items.ts';
import { clusterDenial } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { Refusal } from '../refusal.ts';
import { repeatsIn } from '../repeats.ts';
import { defineHandler } from '../request-handler.ts';
import { array, defineApi, int8, int16, int32, string } from '../wire/schema.ts';

export const DescribeUserScramCredentials = defineApi({
  name: 'DescribeUserScramCredentials',
  key: 50,
  versions: '0',
  flexibleVersions: '0+',
  request: { users: array('0+', { name: string('0+') }, { nullable: '0+' }) },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    errorCode: int16('0+'),
    errorMessage: string('0+', { nullable: '0+' }),
    results: array('0+', {
      user: string('0+'),
      errorCode: int16('0+'),
      errorMessage: string('0+', { nullable: '0+' }),
      credentialInfos: array('0+', { mechanism: int8('0+'), iterations: int32('0+') }),
    }),
  },
});

export const MECHANISM_CODES: Readonly<Record<ScramAlgorithm, number>> = { sha256: 1, sha512: 2 };

const REPEATED = new Refusal(ErrorCode.DuplicateResource, 'the request names the user twice');
const NOT_FOUND = new Refusal(ErrorCode.ResourceNotFound, 'no user of this name has a SCRAM credential');

export const describeUserScramCredentialsHandler = defineHandler(DescribeUserScramCredentials, (request, context) => {
  const subject = { api: DescribeUserScramCredentials.name };
  const denied = clusterDenial(context, 'describe');
  if (denied) return { ...statusOf(denied, context, subject), results: [] };
  const { users } = context.broker;
  const wanted = request.users?.length ? request.users : users.list().filter(({ password }) => password.scram);
  const names = wanted.map(({ name }) => name);
  const repeats = repeatsIn(names);
  const results = [...new Set(names)].map((user) => {
    const found = repeats.has(user) ? REPEATED : (users.get(user)?.password.scram ?? NOT_FOUND);
    const credentialInfos = (found instanceof Refusal ? [] : found)
      .map(({ algorithm, iterations }) => ({ mechanism: MECHANISM_CODES[algorithm], iterations }))
      .sort((a, b) => a.mechanism - b.mechanism);
    return { user, ...statusOf(found, context, { ...subject, username: user }), credentialInfos };
  });
  return { ...SUCCESS, results };
});
