import type { Topic } from '../../../broker/topics/topics.ts';
import { batchContent, describeRecord, recordContent } from '../../../protocols/native/messages/from-records.ts';
import { admitSend, type Destination } from '../../../protocols/native/producers/admission.ts';
import { ProtocolError, Refusal } from '../../../protocols/native/wire/errors.ts';
import { decodeContent } from '../../../protocols/native/wire/frames.ts';
import { validateBatch } from '../../../storage/records/batch-validation.ts';
import { readRecords } from '../../../storage/records/record-reader.ts';
import { SAMPLE_TIME_MS } from '../samples/batches.ts';
import { mutateContent, sampleContent } from '../samples/native.ts';
import type { OpenTarget } from '../target.ts';

const SEND = { type: 'send', producerId: 1n, sequenceId: 1n } as const;
const DESTINATION: Destination = {
  topic: { settings: {}, config: new Map() } as Topic,
  origin: 7,
  producerName: 'fuzz',
  lastSequenceId: undefined,
  nowMs: SAMPLE_TIME_MS,
};

/** What has been accepted is stored, so it must be a sound batch that consumers can be sent. */
async function deliver(batch: Buffer): Promise<void> {
  await validateBatch(batch, {});
  const records = readRecords(batch).map((record) => describeRecord(record, DESTINATION.origin));
  if (records.some(({ details }) => !details)) throw new Error('a record has lost its details');
  for (const content of [batchContent(records), ...records.map(recordContent)]) decodeContent(content);
}

/** A SEND's metadata and payload, with batches, chunks and every codec, as far as the stored batch and back. */
export const open: OpenTarget = async (dice) => ({
  samples: await Promise.all(dice.list(600, 600, () => sampleContent(dice))),
  mutate: mutateContent,
  async parse(input) {
    const { batch } = await admitSend(SEND, input, DESTINATION);
    await deliver(batch).catch((cause) => {
      throw new Error('an accepted message cannot be delivered', { cause });
    });
  },
  isRefusal: (error) => error instanceof ProtocolError || error instanceof Refusal,
});
