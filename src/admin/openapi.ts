import { z } from 'zod';
import type { JsonObject } from '../../protocols/json.ts';
import { type Route, statusOf } from './route.ts';
import { Failure } from './schemas/common.ts';

const PARAMETER = /\{(\w+)\}/g;
const NAME = 'Percent-encoded. Put `~` before a name that is empty, `.` or `..`, or that starts with `~`.';

/** Gathers the schemas that have an id, so that each appears once. */
class Components {
  readonly schemas: JsonObject = {};

  describe(schema: z.ZodType): JsonObject {
    // Inside a list, since a schema at the root would be written out and not referred to.
    const text = JSON.stringify(z.toJSONSchema(z.array(schema), { io: 'input' }));
    const { items, $defs } = JSON.parse(text.replaceAll('"#/$defs/', '"#/components/schemas/'));
    Object.assign(this.schemas, $defs);
    return items;
  }

  content(schema: z.ZodType): JsonObject {
    return { 'application/json': { schema: this.describe(schema) } };
  }
}

function parametersOf({ path, query }: Route, components: Components): JsonObject[] {
  const inPath = [...path.matchAll(PARAMETER)].map(([, name]) => {
    return { name, in: 'path', required: true, description: NAME, schema: { type: 'string' } };
  });
  const inQuery = Object.entries<z.ZodType>(query?.shape ?? {}).map(([name, field]) => {
    const { description, ...schema } = components.describe(field);
    return { name, in: 'query', required: !field.safeParse(undefined).success, description, schema };
  });
  return [...inPath, ...inQuery];
}

function operationOf(route: Route, components: Components): JsonObject {
  const { id, summary, role, path, body, answer } = route;
  const success = { description: answer ? summary : 'Done', content: answer && components.content(answer) };
  return {
    operationId: id,
    summary,
    tags: [path.split('/')[1]],
    ...(role === 'anyone' ? { security: [] } : { description: `Needs the tag \`${role}\`, or one that implies it.` }),
    parameters: parametersOf(route, components),
    requestBody: body && { required: !body.safeParse({}).success, content: components.content(body) },
    responses: { [statusOf(route)]: success, default: { $ref: '#/components/responses/Refusal' } },
  };
}

export function openApiDocument(routes: readonly Route[], version: string): JsonObject {
  const components = new Components();
  const paths: Record<string, JsonObject> = {};
  for (const route of routes) {
    const path = `/v1${route.path}`;
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route, components) };
  }
  return {
    openapi: '3.1.0',
    info: {
      title: 'Headrace admin API',
      version,
      description: 'Answers may gain fields. Requests take only those listed.',
    },
    security: [{ password: [] }, { token: [] }],
    paths,
    components: {
      responses: { Refusal: { description: 'Refused, or failed', content: components.content(Failure) } },
      schemas: components.schemas,
      securitySchemes: { password: { type: 'http', scheme: 'basic' }, token: { type: 'http', scheme: 'bearer' } },
    },
  };
}
