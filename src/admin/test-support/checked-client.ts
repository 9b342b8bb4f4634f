import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { matchRoute } from '../../../protocols/http-router.ts';
import { AdminClient, type AdminClientOptions } from '../client.ts';
import { openApiDocument } from '../openapi.ts';
import { ROUTES } from '../routes/index.ts';

export interface Answer {
  status: number;
  headers: IncomingHttpHeaders;
  body: ReturnType<typeof JSON.parse>;
}

export const GUEST = { username: 'guest', password: 'guest' };

/** Every object is closed, so that a field which the document does not name fails a test. */
const document = JSON.parse(JSON.stringify(openApiDocument(ROUTES, 'test')), (_, value) =>
  value?.type === 'object' && value.properties ? { additionalProperties: false, ...value } : value,
);
const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(document, 'api');

function check(place: string[], value: unknown): void {
  const steps = [...place, 'content', 'application/json', 'schema'];
  const validate = ajv.getSchema(
    `api#/${steps.map((step) => encodeURIComponent(step.replaceAll('/', '~1'))).join('/')}`,
  );
  if (!validate) throw new Error(`the OpenAPI document has no ${place.join(' ')}`);
  if (!validate(value)) throw new Error(`${place.join(' ')}: ${JSON.stringify(validate.errors)}`);
}

/** Fails if a request that was taken, or its answer, is not as the OpenAPI document says. */
function checkSuccess(method: string, path: string, sent: string | undefined, { status, body }: Answer): void {
  const template = `/v1${matchRoute(ROUTES, method, path.slice('/v1'.length))?.route.path}`;
  const operation = ['paths', template, method.toLowerCase()];
  if (sent) check([...operation, 'requestBody'], JSON.parse(sent));
  const described = document.paths[template][method.toLowerCase()].responses[status];
  if (body !== undefined) check([...operation, 'responses', String(status)], body);
  else if (!described || described.content)
    throw new Error(`${operation.join(' ')} does not answer an empty ${status}`);
}

/** Unlike `fetch`, it can set any header, and leaves no connection open. */
export async function exchange(url: string, { method = 'GET', headers = {}, body = undefined } = {}): Promise<Answer> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    httpRequest(url, { method, headers, agent: false }, resolve).on('error', reject).end(body);
  });
  const received = await text(response);
  const answer = {
    status: response.statusCode,
    headers: response.headers,
    body: received ? JSON.parse(received) : undefined,
  };
  if (answer.status >= 400) check(['components', 'responses', 'Refusal'], answer.body);
  else checkSuccess(method, new URL(url).pathname, body, answer);
  return answer;
}

/** With null for credentials, it sends none. */
export function checkedClient(
  url: string,
  credentials: AdminClientOptions['credentials'] | null = GUEST,
  headers = {},
): AdminClient {
  const fetch: AdminClientOptions['fetch'] = async (address, options) => {
    const { status, body } = await exchange(address, { ...options, headers: { ...options.headers, ...headers } });
    return { status, text: async () => JSON.stringify(body) ?? '' };
  };
  return new AdminClient({ url, fetch, credentials: credentials ?? undefined });
}
