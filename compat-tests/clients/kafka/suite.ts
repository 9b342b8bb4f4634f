import { fileURLToPath } from 'node:url';
import type { Suite } from '../client.ts';
import { buildGo, buildJava, buildPython, programsIn } from '../toolchains.ts';

const folder = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
const java = programsIn(folder('java'), buildJava);
const python = programsIn(folder('python'), buildPython);
const go = programsIn(folder('go'), buildGo);

export const kafkaSuite: Suite = {
  protocol: 'kafka',
  variable: 'KAFKA_BROKERS',
  reference: 'kafka',
  clients: [
    { name: 'java', prepare: java('ClientChecks') },
    { name: 'kafka-streams', prepare: java('StreamsChecks') },
    { name: 'kafka-tools', prepare: java('ToolChecks') },
    { name: 'confluent-kafka', prepare: python('confluent-kafka') },
    { name: 'kafka-python', prepare: python('kafka-python') },
    { name: 'aiokafka', prepare: python('aiokafka') },
    { name: 'franz-go', prepare: go('franz-go') },
    { name: 'sarama', prepare: go('sarama') },
    { name: 'sarama-4.2', prepare: go('sarama-4.2') },
  ],
};
