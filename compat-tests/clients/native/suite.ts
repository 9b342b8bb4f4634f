import { fileURLToPath } from 'node:url';
import type { Suite } from '../client.ts';
import { buildGo, buildJava, buildPython, programsIn } from '../toolchains.ts';
import { startStage } from './stage.ts';

const path = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

export const nativeSuite: Suite = {
  protocol: 'native',
  variable: 'PULSAR_URL',
  startExtras: startStage,
  clients: [
    { name: 'pulsar-java', prepare: programsIn(path('java'), buildJava)('PulsarChecks') },
    { name: 'pulsar-go', prepare: programsIn(path('go'), buildGo)('pulsar-go') },
    { name: 'pulsar-python', prepare: programsIn(path('python'), buildPython)('pulsar-client') },
  ],
};
