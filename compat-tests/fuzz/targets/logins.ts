import { mechanismsFor } from '../../../protocols/amqp/connection/mechanisms.ts';
import { AmqpError } from '../../../protocols/amqp/wire/errors.ts';
import { encodeTable } from '../../../protocols/amqp/wire/field-table.ts';
import { textField } from '../../../protocols/amqp/wire/field-value.ts';
import type { BrokerView, ClientConnection } from '../../../protocols/handler.ts';
import { LoginError } from '../../../protocols/kafka/sasl/mechanism.ts';
import { plain } from '../../../protocols/kafka/sasl/plain.ts';
import { scram } from '../../../protocols/kafka/sasl/scram.ts';
import { mutateBytes } from '../mutate.ts';
import type { OpenTarget } from '../target.ts';

const KEY = Buffer.alloc(32).toString('base64');
const CLIENT = {} as ClientConnection;
/** It hashes no password, which would leave no time for parsing. */
const BROKER = {
  access: { authenticate: async () => ({ name: 'ann' }) },
  users: {
    scramCredential: async () => ({ algorithm: 'sha256', salt: KEY, iterations: 1, storedKey: KEY, serverKey: KEY }),
  },
} as unknown as BrokerView;
const SCRAM_FIRST = 'n,,n=ann,r=nonce';
const NONCE = 'NONCE';

/** No input has the right proof, so one is accepted if it gets as far as having its proof checked. */
async function finishScram(message: Buffer): Promise<void> {
  const exchange = scram('sha256')(BROKER, CLIENT);
  const [nonce = ''] = (await exchange(SCRAM_FIRST)).reply.slice('r='.length).split(',');
  await exchange(message.toString().replace(NONCE, nonce)).then(
    () => Promise.reject(new Error('a wrong proof was accepted')),
    (error) => (/invalid username or password/.test(error.message) ? undefined : Promise.reject(error)),
  );
}

const amqp = (name: string) => (response: Buffer) => mechanismsFor(CLIENT).get(name)?.(response);
const amqplain = encodeTable(new Map(['LOGIN', 'PASSWORD'].map((name) => [name, textField('ann')]))).subarray(4);

const KINDS: [parse: (message: Buffer) => unknown, samples: (string | Buffer)[]][] = [
  [(message) => plain(BROKER, CLIENT)(message.toString()), ['\0ann\0secret', 'ann\0ann\0é']],
  [(message) => scram('sha256')(BROKER, CLIENT)(message.toString()), [SCRAM_FIRST, 'y,a=a=2C=3D,n=a=2C=3D,r=x,k=v']],
  [finishScram, [`c=biws,r=${NONCE},p=${KEY}`, `c=biws,r=nonce${NONCE},k=v,p=${KEY}`]],
  [amqp('PLAIN'), ['\0ann\0secret']],
  [amqp('AMQPLAIN'), [amqplain]],
];

/** The SASL messages of Kafka and AMQP. An input's first byte says which it is. */
export const open: OpenTarget = () => ({
  samples: KINDS.flatMap(([, samples], kind) =>
    samples.map((each) => Buffer.concat([Buffer.of(kind), Buffer.from(each)])),
  ),
  mutate: (sample, dice) => Buffer.concat([sample.subarray(0, 1), mutateBytes(sample.subarray(1), dice)]),
  parse: (input) => KINDS[input[0] as number]?.[0](input.subarray(1)),
  isRefusal: (error) => error instanceof LoginError || error instanceof AmqpError,
});
