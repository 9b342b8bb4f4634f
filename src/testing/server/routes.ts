import { checkSameSite, refuseOtherSites } from '../../../protocols/browsers.ts';
import type { BrokerView } from '../../../protocols/handler.ts';
import { HttpError, type HttpRequest, type HttpResponse } from '../../../protocols/http.ts';
import { basicCredentialsOf, checkHostName, checkPassword, hasRole, originOf } from '../../../protocols/http-login.ts';
import { jsonResponse } from '../../network/http-exchange.ts';
import { TEST_PREFIX } from '../../network/http-server.ts';
import { COMMANDS } from './control.ts';
import { MAX_BODY_BYTES } from './limits.ts';
import type { TestRig } from './test-rig.ts';

const CHALLENGE = { 'www-authenticate': 'Basic realm="Headrace"' };

/** Whoever is let in anonymously may already delete everything. Anyone else has to be an administrator. */
async function admit(view: BrokerView, request: HttpRequest): Promise<void> {
  const credentials = basicCredentialsOf(request);
  if (!credentials && (await view.access.authenticate(originOf(request)))) {
    return refuseOtherSites(request, view.httpHostNames);
  }
  checkSameSite(request);
  checkHostName(view, request);
  const caller = credentials && (await checkPassword(view, request, credentials));
  if (!caller) throw new HttpError(401, 'not_authorized', "this needs an administrator's name and password", CHALLENGE);
  if (!hasRole(caller, 'administrator'))
    throw new HttpError(403, 'forbidden', 'only an administrator may control tests');
}

/** `POST /.test/COMMAND` with a JSON body, whatever its content type, so that a bare `curl -d` works. */
export async function answerOverHttp(rig: TestRig, request: HttpRequest): Promise<HttpResponse> {
  await admit(rig.life.view, request);
  const name = request.path.slice(TEST_PREFIX.length + 1);
  if (name === '' && request.method === 'GET') return jsonResponse(200, { commands: [...COMMANDS.keys()] });
  if (request.method !== 'POST')
    throw new HttpError(405, 'method_not_allowed', 'send commands with POST', { allow: 'POST' });
  if (request.query.size > 0) throw new HttpError(400, 'invalid', 'give the fields as a JSON body, not in the query');
  const body = await request.body(MAX_BODY_BYTES);
  return jsonResponse(200, await (await rig.control()).run(name, body.toString()));
}
