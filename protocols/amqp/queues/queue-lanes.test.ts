import t from 'tap';
import { deferred } from '../../../storage/deferred.ts';
import { QueueLanes } from './queue-lanes.ts';

const NO_OWN_LANES = { lanes: [], next: () => undefined, advance() {} };

/** A partition whose head has to be read first. */
function coldLane(timestampMs) {
  const read = deferred<void>();
  let head: unknown = read.promise;
  const lane = {
    wasAsked: false,
    arrive() {
      head = { timestampMs };
      read.resolve();
    },
    fail: read.reject,
    backlog: {
      head() {
        lane.wasAsked = true;
        return head;
      },
    },
  };
  return lane;
}

function joinedTo(lanes) {
  const order = new QueueLanes(NO_OWN_LANES);
  order.setTopics({ left: [], joined: lanes });
  return order;
}

t.test("a queue reads its partitions' heads side by side, and then takes the oldest", async (t) => {
  const lanes = [30, 10, 20].map(coldLane);
  const order = joinedTo(lanes);
  const waiting = order.next();
  t.equal(lanes.filter(({ wasAsked }) => wasAsked).length, 3);
  for (const lane of lanes) lane.arrive();
  await waiting;
  t.equal(order.next(), lanes[1]);
});

t.test('it reads a bounded number at once', async (t) => {
  const lanes = Array.from({ length: 100 }, (_, index) => coldLane(index));
  void joinedTo(lanes).next();
  t.equal(lanes.filter(({ wasAsked }) => wasAsked).length, 64);
});

t.test('one failed read fails the look, though others are still under way', async (t) => {
  const lanes = [1, 2].map(coldLane);
  const waiting = joinedTo(lanes).next();
  lanes[1].fail(new Error('no bookie'));
  await t.rejects(waiting, { message: 'no bookie' });
});
