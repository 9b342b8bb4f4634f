import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';

/*
 * Each side proves that it knows the cluster's secret, without sending it. Until then only these fixed sizes are read.
 *
 *   server: magic, nonce
 *   client: magic, nonce, its id, the server's id, purpose, proof
 *   server: proof
 *
 * A proof covers both nonces, so it cannot be replayed, and its side, so it cannot be reflected. Over TLS it covers the
 * session too, so it is of no use to someone in the middle, who has one session with each side.
 */
const MAGIC = Buffer.from('HRP\x01', 'latin1');
const NONCE_BYTES = 16;
const GREETING_BYTES = MAGIC.length + NONCE_BYTES;
const INTRODUCTION_BYTES = GREETING_BYTES + 9;
const PROOF_BYTES = 32;
/** RFC 9266's channel binding. */
const BINDING = [32, 'EXPORTER-Channel-Binding', Buffer.alloc(0)] as const;

type Side = 'client' | 'server';

export const Purpose = { calls: 0, stream: 1 } as const;

export interface Introduction {
  readonly fromId: number;
  readonly toId: number;
  readonly purpose: number;
}

/** Leaves the socket paused, with whatever follows still unread. */
export function readExactly(socket: Socket, byteCount: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const attempt = (): void => {
      const bytes = socket.read(byteCount) as Buffer | null;
      if (bytes === null && !socket.destroyed) return;
      socket.off('readable', attempt).off('close', attempt);
      if (bytes?.length === byteCount) resolve(bytes);
      else reject(socket.errored ?? new Error('the connection was closed'));
    };
    socket.on('readable', attempt).on('close', attempt);
    attempt();
  });
}

const newGreeting = (): Buffer => Buffer.concat([MAGIC, randomBytes(NONCE_BYTES)]);

function proofs(socket: Socket, secret: Buffer, greeting: Buffer, introduction: Buffer): Record<Side, Buffer> {
  const session = 'encrypted' in socket ? (socket as TLSSocket).exportKeyingMaterial(...BINDING) : '';
  const of = (side: Side): Buffer =>
    createHmac('sha256', secret).update(side).update(greeting).update(introduction).update(session).digest();
  return { client: of('client'), server: of('server') };
}

function checkMagic(bytes: Buffer): void {
  if (!bytes.subarray(0, MAGIC.length).equals(MAGIC))
    throw new Error('the other side does not speak the peer protocol');
}

async function checkProof(socket: Socket, expected: Buffer): Promise<void> {
  if (timingSafeEqual(await readExactly(socket, PROOF_BYTES), expected)) return;
  throw new Error("the other side does not know this cluster's secret");
}

export async function introduce(
  socket: Socket,
  secret: Buffer,
  { fromId, toId, purpose }: Introduction,
): Promise<void> {
  const greeting = await readExactly(socket, GREETING_BYTES);
  checkMagic(greeting);
  const introduction = Buffer.concat([newGreeting()], INTRODUCTION_BYTES);
  introduction.writeUInt32BE(fromId, GREETING_BYTES);
  introduction.writeUInt32BE(toId, GREETING_BYTES + 4);
  introduction.writeUInt8(purpose, GREETING_BYTES + 8);
  const proof = proofs(socket, secret, greeting, introduction);
  socket.write(Buffer.concat([introduction, proof.client]));
  await checkProof(socket, proof.server);
}

/** Undefined if the caller wants the broker that had this address before. */
export async function admit(socket: Socket, secret: Buffer, selfId: number): Promise<Introduction | undefined> {
  const greeting = newGreeting();
  socket.write(greeting);
  const introduction = await readExactly(socket, INTRODUCTION_BYTES);
  checkMagic(introduction);
  const proof = proofs(socket, secret, greeting, introduction);
  await checkProof(socket, proof.client);
  if (introduction.readUInt32BE(GREETING_BYTES + 4) !== selfId) return undefined;
  socket.write(proof.server);
  const [fromId, purpose] = [introduction.readUInt32BE(GREETING_BYTES), introduction.readUInt8(GREETING_BYTES + 8)];
  return { fromId, toId: selfId, purpose };
}
