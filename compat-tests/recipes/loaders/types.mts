// Checked as it is, and again as CommonJS.
import { type FaultSpec, startTestBroker, type TestBroker } from 'headrace/testing';

export async function use(): Promise<number | undefined> {
  const broker: TestBroker = await startTestBroker({ childProcess: true, defaultPartitions: 3 });
  const spec: FaultSpec = { effect: 'error', request: 'Produce', code: 6, times: 'always' };
  await broker.fault(spec);
  // @ts-expect-error An error needs a code.
  await broker.fault({ effect: 'error' });
  // @ts-expect-error Only an error has one.
  await broker.fault({ effect: 'nack', code: 6 });
  // @ts-expect-error An object goes in `json`.
  await broker.topic('orders').seed([{ id: 1 }]);
  // @ts-expect-error A queue has no partitions.
  await broker.queue('jobs').seed([{ value: 'one', partition: 0 }]);
  return (await broker.topic<{ id: number }>('orders').messages())[0]?.json.id;
}
