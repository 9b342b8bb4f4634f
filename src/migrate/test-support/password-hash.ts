import { createHash, randomBytes } from 'node:crypto';

/** As RabbitMQ stores a password. */
export function passwordHash(algorithm, password) {
  const salt = randomBytes(4);
  return Buffer.concat([salt, createHash(algorithm).update(salt).update(password).digest()]).toString('base64');
}
