import type { Socket } from 'node:net';
import type { Encryption } from '../../protocols/handler.ts';

/** What a TLS handshake has established. */
export interface SocketSecurity {
  readonly encryption: Encryption;
  /** Whether the client showed a certificate that a trusted authority has signed. */
  readonly isCertified: boolean;
  readonly certifiedName: string | undefined;
}

const established = new WeakMap<Socket, SocketSecurity>();

export function noteSecurity(socket: Socket, security: SocketSecurity): void {
  established.set(socket, security);
}

/** Undefined for a plaintext socket. */
export function securityOf(socket: Socket): SocketSecurity | undefined {
  return established.get(socket);
}

/** A TLS record of the type "handshake", in version 3.x. It judges by as much as has arrived. */
export function startsTlsHandshake(first: Buffer): boolean {
  return first[0] === 0x16 && (first[1] ?? 3) === 3;
}
