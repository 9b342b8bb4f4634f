import { fromSaltedPassword } from '../../../broker/users/scram.ts';
import { LoginError } from '../../../protocols/kafka/sasl/mechanism.ts';
import { plain } from '../../../protocols/kafka/sasl/plain.ts';
import { scram } from '../../../protocols/kafka/sasl/scram.ts';
import type { OpenTarget } from '../target.ts';

const credential = fromSaltedPassword({ algorithm: 'sha256', iterations: 4096, salt: 'c2FsdA==' }, Buffer.alloc(32));
const broker = { users: { scramCredential: async () => credential }, access: { authenticate: async () => ({}) } };
const PROOF = Buffer.alloc(32).toString('base64');

/**
 * PLAIN's message, or SCRAM's first and last on a line each. `@` stands for the nonce. A login that is refused only
 * for its proof has been parsed.
 */
export const open: OpenTarget = () => ({
  samples: [
    '\0ann\0secret',
    'ann\0ann\0sécret',
    `n,,n=ann,r=abc\nc=biws,r=@,p=${PROOF}`,
    `y,a=a=2Cb,n=a=2Cb,r=abc,x=1\nc=${btoa('y,a=a=2Cb,')},r=abc@,x=1,p=${PROOF}`,
  ].map((text) => Buffer.from(text)),
  async parse(input) {
    const [first, last] = input.toString().split('\n', 2);
    if (last === undefined) return plain(broker, {})(first);
    const exchange = scram('sha256')(broker, {});
    const { reply } = await exchange(first);
    const nonce = reply.slice('r='.length, reply.indexOf(','));
    const error = await exchange(last.replace('@', () => nonce)).then(
      () => new Error('a made-up proof logged in'),
      (error) => error,
    );
    if (!(error instanceof LoginError && error.message.includes('password'))) throw error;
  },
  isRefusal: (error) => error instanceof LoginError,
});
