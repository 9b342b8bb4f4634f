// Under `headrace exec`. The process must end by itself.
const assert = require('node:assert/strict');
const { attachTestBroker, startTestBroker } = require('headrace/testing');

async function main() {
  const brokers = [await attachTestBroker(), await startTestBroker(), await startTestBroker({ childProcess: true })];
  assert.equal(brokers[0].endpoints.kafka, process.env.KAFKA_BROKERS);
  for (const broker of brokers) {
    assert.deepEqual(await broker.topic('orders').seed(['one']), [{ partition: 0, offset: 0 }]);
    await broker.restart();
    assert.equal((await broker.topic('orders').messages())[0].text, 'one');
    await broker.stop();
  }
  console.log('done');
}

main();
