import { z } from 'zod';
import { ofKind } from '../kinds.ts';
import { MAX_PUBLISH_BYTES } from '../limits.ts';
import { newMessageOf } from '../message-json.ts';
import { type Route, route } from '../route.ts';
import { Publication, Published } from '../schemas/messages.ts';

export const publishRoutes: readonly Route[] = [
  route(
    'POST /publish/{kind}/{scope}/{name}',
    {
      id: 'publish',
      role: 'management',
      summary: 'Stores messages in a `topic` or a `queue`, or routes them through an `exchange`',
      body: Publication,
      maxBodyBytes: MAX_PUBLISH_BYTES,
      answer: z.object({ results: z.array(Published) }),
    },
    async ({ broker, principal, parameter, body, note }) => {
      const target = await ofKind(broker.operations.targets, parameter('kind'));
      const results = await target.publish(
        principal,
        parameter('scope'),
        parameter('name'),
        body.messages.map(newMessageOf),
      );
      note({ count: results.filter(({ isStored }) => isStored).length });
      return { results };
    },
  ),
];
