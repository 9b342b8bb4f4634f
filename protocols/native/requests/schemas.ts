import type { Handlers, Session } from '../connection/session.ts';
import type { NativeContext } from '../context.ts';
import { ServerError } from '../wire/errors.ts';

export function schemaHandlers(
  { resolver, schemas }: NativeContext,
  session: Session,
): Handlers<'getSchema' | 'getOrCreateSchema'> {
  const { rights } = session;
  return {
    async getSchema({ requestId, topic: name, schemaVersion }) {
      const topic = resolver.find(name, { rights, operation: 'describe' })?.topic;
      const found = topic && (await schemas.find(topic, schemaVersion));
      // Clients take this error to mean plain bytes, so it is an answer and not a refusal.
      const answer = found
        ? { schema: found.schema, schemaVersion: found.version }
        : { error: ServerError.TopicNotFound, message: 'the topic has no such schema' };
      session.send({ type: 'getSchemaResponse', requestId, ...answer });
    },

    async getOrCreateSchema({ requestId, topic: name, schema }) {
      const { topic } = await resolver.resolve(name, { rights, operation: 'write' });
      session.send({
        type: 'getOrCreateSchemaResponse',
        requestId,
        schemaVersion: await schemas.register(topic, schema),
      });
    },
  };
}
