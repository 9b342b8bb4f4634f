import type { Cluster } from 'kafkajs';

export const INPUT = 'orders';
/** Every input record gives one record in each, in the partition of the same number. */
export const OUTPUTS = ['invoices', 'shipments'];
export const PARTITIONS = [0, 1, 2];
export const GROUP = 'order-processing';
/** The value of the records that the application aborts on purpose. */
export const ABORTED = 'aborted';

export const inputValue = (partition: number, offset: number): string => `order ${partition}/${offset}`;
export const transform = (output: string, value: string): string => `${output} for ${value}`;

/** The next offset to process, by partition. */
export async function committedOffsets(cluster: Cluster): Promise<number[]> {
  await cluster.refreshMetadataIfNecessary();
  const broker = await cluster.findGroupCoordinator({ groupId: GROUP });
  const topics = [{ topic: INPUT, partitions: PARTITIONS.map((partition) => ({ partition })) }];
  const { responses } = await broker.offsetFetch({ groupId: GROUP, topics } as never);
  const offsets = PARTITIONS.map(() => 0);
  for (const { partition, offset } of responses[0].partitions) offsets[partition] = Math.max(Number(offset), 0);
  return offsets;
}
