import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { installRabbitMq, RABBITMQ_VERSION } from '../../peers/rabbitmq.ts';
import type { Command } from '../../support/programs.ts';
import type { Suite } from '../client.ts';
import { buildGo, buildJava, buildNode, buildPython, buildPythonWith, programsIn } from '../toolchains.ts';

/** The management plugin carries the tool, so that a server can offer it for download. */
const RABBITMQADMIN = `lib/rabbitmq/plugins/rabbitmq_management-${RABBITMQ_VERSION}/priv/www/cli/rabbitmqadmin`;

const folder = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
const java = programsIn(folder('java'), buildJava);
const python = programsIn(folder('python'), buildPython);
const olderPython = programsIn(folder('python'), (source) => buildPythonWith('requirements-celery-5.5.txt', source));
const go = programsIn(folder('go'), buildGo);
const nest = programsIn(folder('nest'), buildNode);

async function prepareRabbitmqadmin(scratchDir: string): Promise<Command> {
  const { command, args } = await python('rabbitmqadmin')(scratchDir);
  return { command, args: [...args, join(await installRabbitMq(), RABBITMQADMIN)] };
}

export const amqpSuite: Suite = {
  protocol: 'amqp',
  variable: 'AMQP_URL',
  httpVariable: 'AMQP_MANAGEMENT_URL',
  reference: 'rabbitmq',
  clients: [
    { name: 'rabbitmq-java', prepare: java('RabbitChecks') },
    { name: 'spring-amqp', prepare: java('SpringChecks') },
    { name: 'celery', prepare: python('celery') },
    { name: 'celery-5.5', prepare: olderPython('celery') },
    { name: 'celery-quorum', prepare: python('celery-quorum') },
    { name: 'rabbitmqadmin', prepare: prepareRabbitmqadmin },
    { name: 'pika', prepare: python('pika') },
    { name: 'aio-pika', prepare: python('aio-pika') },
    { name: 'amqp091-go', prepare: go('amqp091-go') },
    { name: 'nestjs', prepare: nest('nestjs') },
  ],
};
