import type { BrokerView } from '../../handler.ts';
import { HttpError, type HttpRequest } from '../../http.ts';
import { basicCredentialsOf, type Caller, checkHostName, checkPassword, hasRole, type Role } from '../../http-login.ts';
import { notAuthorised } from './errors.ts';

const CHALLENGE = { 'www-authenticate': 'Basic realm="RabbitMQ Management"' };

const REFUSALS: Record<Role, string> = {
  management: 'Not management user',
  policymaker: 'User not authorised to access object',
  monitoring: 'Not monitor user',
  administrator: 'Not administrator user',
};

export function checkRole(caller: Caller, role: Role): void {
  const lacking = (['management', role] as const).find((each) => !hasRole(caller, each));
  if (lacking) throw notAuthorised(REFUSALS[lacking]);
}

export function loginRefused(): HttpError {
  return new HttpError(401, 'not_authorized', 'Not_Authorized', CHALLENGE);
}

export async function logIn(broker: BrokerView, request: HttpRequest): Promise<Caller> {
  checkHostName(broker, request);
  const credentials = basicCredentialsOf(request);
  const caller = credentials && (await checkPassword(broker, request, credentials));
  if (!caller) throw loginRefused();
  return caller;
}
