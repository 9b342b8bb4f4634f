import { invalid } from '../errors.ts';
import { messagePageJson, messageQueryOf } from '../message-json.ts';
import { newestMessages } from '../newest-messages.ts';
import { type Route, route } from '../route.ts';
import { MessagePage, Purged } from '../schemas/messages.ts';
import { TopicMessageQuery, TopicPurge } from '../schemas/topics.ts';
import { topicFor } from '../topic-rights.ts';

const role = 'management';
const CONDITIONS = ['offset', 'timeMs', 'key', 'text', 'after'] as const;

export const topicMessageRoutes: readonly Route[] = [
  route(
    'GET /topics/{namespace}/{name}/messages',
    {
      id: 'topicMessages',
      role,
      summary: 'Searches its committed messages',
      query: TopicMessageQuery,
      answer: MessagePage,
    },
    async (call) => {
      const topic = topicFor(call, 'browse');
      const { newest, ...given } = call.query;
      const query = messageQueryOf(given);
      const condition = CONDITIONS.find((name) => query[name] !== undefined);
      if (newest && condition) throw invalid(`newest cannot be combined with ${condition}`);
      const topics = await call.broker.operations.topics();
      const page = await call.searches.run(call.principal.name, () =>
        newest ? newestMessages(topics, topic, query) : topics.browseTopic(topic, query),
      );
      return messagePageJson(page);
    },
  ),
  route(
    'POST /topics/{namespace}/{name}/purge',
    {
      id: 'purgeTopic',
      role,
      summary: 'Deletes its records, whoever has yet to read them',
      body: TopicPurge,
      answer: Purged,
    },
    async (call) => {
      const topic = topicFor(call, 'purge');
      const partitions = await (await call.broker.operations.topics()).purge(topic, call.body);
      const purged = partitions.reduce((sum, { deleted }) => sum + deleted, 0);
      call.note({ ...call.body, count: purged });
      return { purged };
    },
  ),
];
