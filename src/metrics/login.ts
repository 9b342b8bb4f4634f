import { hasBrowserAgent, namesThisBroker } from '../../protocols/browsers.ts';
import type { BrokerView } from '../../protocols/handler.ts';
import type { HttpRequest } from '../../protocols/http.ts';
import { checkHostName, originOf } from '../../protocols/http-login.ts';
import { asHttpError } from '../admin/errors.ts';
import { checkRole, logIn } from '../admin/login.ts';

async function isLetInAnonymously({ access, httpHostNames }: BrokerView, request: HttpRequest): Promise<boolean> {
  if (request.header('authorization') !== undefined) return false;
  // A site can point its own name at this broker, and its pages could then read the answer.
  if (!namesThisBroker(request, httpHostNames) && (!access.isOpenToAll || hasBrowserAgent(request))) return false;
  return (await access.authenticate(originOf(request))) !== undefined;
}

/** Metrics name every topic, group and queue. They are open only to a client that could list those with no login. */
export async function checkMayScrape(broker: BrokerView, request: HttpRequest): Promise<void> {
  checkHostName(broker, request);
  if (await isLetInAnonymously(broker, request)) return;
  try {
    checkRole(await logIn(broker, request), 'monitoring');
  } catch (error) {
    throw asHttpError(error);
  }
}
