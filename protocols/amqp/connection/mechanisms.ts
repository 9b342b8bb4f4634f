import type { Credentials } from '../../../broker/access.ts';
import { GUEST } from '../../../broker/users/users.ts';
import { malformed } from '../wire/errors.ts';
import { readEntries } from '../wire/field-table.ts';
import { textOf } from '../wire/field-value.ts';
import { Reader } from '../wire/reader.ts';

/** Reads the client's response. */
type Mechanism = (response: Buffer) => Credentials;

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

/** The SASL mechanisms, in the order in which they are offered. */
export const MECHANISMS: ReadonlyMap<string, Mechanism> = new Map<string, Mechanism>([
  ['PLAIN', plain],
  ['AMQPLAIN', amqplain],
  // As in RabbitMQ it stands for `guest`, so that changing that user's password shuts this way in too.
  ['ANONYMOUS', () => credentials(GUEST, GUEST)],
]);
