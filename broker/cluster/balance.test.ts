import fc from 'fast-check';
import t from 'tap';
import { grantFor, orphansFor, requestFor } from './balance.ts';

const spreads = fc.integer({ min: 1, max: 12 }).chain((brokerCount) =>
  fc.record({
    brokerIds: fc.constant(Array.from({ length: brokerCount }, (_, index) => index + 1)),
    ownerIds: fc.array(fc.option(fc.integer({ min: 1, max: brokerCount }), { nil: undefined }), {
      minLength: 1,
      maxLength: 64,
      size: 'max',
    }),
  }),
);

t.test('from any spread the brokers reach an even one, and move no bundle twice', async (t) => {
  const property = fc.property(spreads, ({ brokerIds, ownerIds: given }) => {
    const ownerIds = [...given];
    const spread = { brokerIds, ownerIds };
    const bundlesOf = (id) => ownerIds.flatMap((ownerId, bundle) => (ownerId === id ? [bundle] : []));
    const claims = brokerIds.map((id) => orphansFor(id, spread));
    if (claims.flat().length !== bundlesOf(undefined).length) return false;
    for (const [index, bundles] of claims.entries()) for (const bundle of bundles) ownerIds[bundle] = brokerIds[index];
    const [donors, takers] = [new Set(), new Set()];
    const nextTaker = () => brokerIds.find((id) => requestFor(id, spread));
    for (let taker = nextTaker(); taker; taker = nextTaker()) {
      const [donor, request] = requestFor(taker, spread);
      const moved = bundlesOf(donor).slice(0, grantFor(bundlesOf(donor).length, request));
      if (moved.length === 0 || takers.has(donor) || donors.has(taker)) return false;
      for (const bundle of moved) ownerIds[bundle] = taker;
      donors.add(donor);
      takers.add(taker);
    }
    const counts = brokerIds.map((id) => bundlesOf(id).length);
    return !ownerIds.includes(undefined) && Math.max(...counts) - Math.min(...counts) <= 1;
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 7, numRuns: 500 }));
});
