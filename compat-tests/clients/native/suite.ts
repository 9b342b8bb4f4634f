import { fileURLToPath } from 'node:url';
import type { Client, Suite } from '../client.ts';
import { buildGo, buildJava, buildPython, programsIn } from '../toolchains.ts';

const path = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

function withPartitions(prepare: Client['prepare']): Client['prepare'] {
  return async (scratchDir) => {
    const { command, args } = await prepare(scratchDir);
    const wrapper = ['--import', import.meta.resolve('tsx'), path('with-partitions.ts')];
    return { command: process.execPath, args: [...wrapper, command, ...args] };
  };
}

export const nativeSuite: Suite = {
  protocol: 'native',
  variable: 'PULSAR_URL',
  clients: [
    { name: 'pulsar-java', prepare: withPartitions(programsIn(path('java'), buildJava)('PulsarChecks')) },
    { name: 'pulsar-go', prepare: withPartitions(programsIn(path('go'), buildGo)('pulsar-go')) },
    { name: 'pulsar-python', prepare: withPartitions(programsIn(path('python'), buildPython)('pulsar-client')) },
  ],
};
