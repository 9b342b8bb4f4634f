import t from 'tap';
import { ErrorCode } from '../error-codes.ts';
import { versionsOf } from '../test-support/kafka-fixture.ts';
import { acl, securedKafka } from '../test-support/logins.ts';
import { errorsIn, leavesOf } from '../test-support/response-errors.ts';
import { servedApis } from '../wire/test-support/served-apis.ts';
import { BEFORE_LOGIN, GUARDED_REQUESTS } from './test-support/guarded-requests.ts';
import { guardedWorld } from './test-support/guarded-world.ts';

const DENIAL_CODES = { topic: 29, group: 30, cluster: 31, 'transactional-id': 53 };

const apis = await servedApis();
const kafka = await securedKafka(t);
const nobody = await kafka.as('nobody');
let userCount = 0;

/** The world's names and values that a response has and its request had not. */
function leaksIn(response, request) {
  const secretsIn = (value) => leavesOf(value).flatMap(([, leaf]) => String(leaf).match(/secret-[a-z]+-\d+/g) ?? []);
  const known = secretsIn(request);
  return secretsIn(response).filter((secret) => !known.includes(secret));
}

/** Sends as a new user with these rules, each an `acl` but for its user. */
async function withRules(rules, send) {
  const name = `user-${userCount++}`;
  for (const rule of rules) await kafka.view.acls.add(acl(name, ...rule));
  const session = await kafka.as(name);
  return send(session).finally(() => session.client.close());
}

/** Rights on the cluster stand in for some of those on its resources, and the other way round, so they are kept apart. */
function allBut([operation, type, name]) {
  const types = type === 'cluster' ? [type] : ['topic', 'group', 'transactional-id'];
  const everything = types.map((each) => ['all', each, each === 'cluster' ? name : '*']);
  return [...everything, [operation, type, type === 'cluster' ? name : '*', { permission: 'deny' }]];
}

async function checkRefusals(t, api, row, world) {
  const { request, needs = [], shows = [], from = 0, to = Number.POSITIVE_INFINITY } = row;
  const versions = versionsOf(api, from).filter((version) => version <= to);
  const outcomesFor = async (session) => {
    const responses = await Promise.all(versions.map((version) => session.send(api, version, request)));
    return responses.map((response) => ({ errors: errorsIn(response), leaks: leaksIn(response, request) }));
  };
  const expected = (right) => versions.map(() => ({ errors: right ? [DENIAL_CODES[right[1]]] : [], leaks: [] }));
  const before = await world.state();
  await t.rejects((await kafka.connect()).send(api, versions.at(-1), request), /closed/, 'an anonymous client');
  t.strictSame(await outcomesFor(nobody), expected(needs[0]), 'a user with no rights');
  for (const right of [...needs, ...shows]) {
    const outcomes = await withRules(allBut(right), outcomesFor);
    t.strictSame(outcomes, expected(needs.includes(right) && right), `a user with all but ${right}`);
  }
  t.strictSame(await world.state(), before, 'nothing has changed');
  return versions.at(-1);
}

t.test('every advertised API has a row', async (t) => {
  t.strictSame([...BEFORE_LOGIN, ...Object.keys(GUARDED_REQUESTS)].sort(), apis.map(({ name }) => name).sort());
});

for (const api of apis.filter(({ name }) => name in GUARDED_REQUESTS)) {
  t.test(api.name, async (t) => {
    for (let index = 0, count = 1; index < count; index++) {
      const world = await guardedWorld(kafka);
      const rows = GUARDED_REQUESTS[api.name](world);
      count = rows.length;
      const { request, needs = [], shows = [], otherwise } = rows[index];
      const version = await checkRefusals(t, api, rows[index], world);
      // This shows that the request was one that could have done harm.
      const send = async (session) => {
        const response = await session.send(api, version, request);
        const memberId = response.errorCode === ErrorCode.MemberIdRequired && response.memberId;
        return memberId ? session.send(api, version, { ...request, memberId }) : response;
      };
      const response = await withRules([...needs, ...shows], send);
      t.strictSame(errorsIn(response), otherwise ? [otherwise] : [], 'a user with just the rights is served');
      const isShown = leaksIn(response, request).length > 0 || JSON.stringify(response).includes(world.topic.topicId);
      if (shows.length > 0) t.ok(isShown, 'and is shown more');
    }
  });
}
