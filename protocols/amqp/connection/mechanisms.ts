import type { Credentials } from '../../../broker/access.ts';
import { GUEST } from '../../../broker/users/users.ts';
import type { ClientConnection } from '../../handler.ts';
import { malformed } from '../wire/errors.ts';
import { readEntries } from '../wire/field-table.ts';
import { textOf } from '../wire/field-value.ts';
import { Reader } from '../wire/reader.ts';

/** A user whom the connection's certificate has vouched for already. */
interface Certified {
  readonly username: string;
  readonly password?: undefined;
}

/** Reads the client's response. */
type Mechanism = (response: Buffer) => Credentials | Certified;

function credentials(username: string | undefined, password: string | undefined): Credentials {
  if (username === undefined || password === undefined) throw malformed('the login lacks a user name or a password');
  return { username, password };
}

/** The identity to act as, which RabbitMQ ignores too, then the user name and the password, with NULs between. */
function plain(response: Buffer): Credentials {
  const [, username, ...password] = response.toString().split('\0');
  return credentials(username, password.length === 1 ? password[0] : undefined);
}

function amqplain(response: Buffer): Credentials {
  const table = readEntries(new Reader(response));
  return credentials(textOf(table.get('LOGIN')), textOf(table.get('PASSWORD')));
}

const BY_PASSWORD: ReadonlyMap<string, Mechanism> = new Map<string, Mechanism>([
  ['PLAIN', plain],
  ['AMQPLAIN', amqplain],
  // As in RabbitMQ it stands for `guest`, so that changing that user's password shuts this way in too.
  ['ANONYMOUS', () => credentials(GUEST, GUEST)],
]);

/** The SASL mechanisms, in the order in which they are offered. As in RabbitMQ, EXTERNAL's response is ignored. */
export function mechanismsFor({ certifiedName }: ClientConnection): ReadonlyMap<string, Mechanism> {
  if (certifiedName === undefined) return BY_PASSWORD;
  return new Map<string, Mechanism>([...BY_PASSWORD, ['EXTERNAL', () => ({ username: certifiedName })]]);
}
