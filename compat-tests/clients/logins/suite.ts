// Each program gets a folder that holds what its client needs to log in as `ann`: the broker's addresses in `kafka`,
// `amqp` and `native`, her `password` and `token`, her certificate in `ann.crt` and `ann.key`, the broker's authority in
// `ca.crt`, and another in `other-ca.crt`.
import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { TestAuthority, writeIdentity } from '../../support/certificates.ts';
import { spawnHeadrace } from '../../support/headrace-process.ts';
import { addUser, writeSecureSetup } from '../../support/secure-setup.ts';
import type { Client, OwnBroker, Suite } from '../client.ts';
import { buildGo, buildJavaWith, buildPythonWith, programsIn } from '../toolchains.ts';

const path = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

/** The clients' versions are those of their protocol's suite. */
const java = (protocol: string, main: string): Client['prepare'] =>
  programsIn(path('java'), (source, output) =>
    buildJavaWith(`../../${protocol}/java/pom.xml`, [`${main}.java`, 'Folder.java'], source, output),
  )(main);
const python = (protocol: string, client: string): Client['prepare'] =>
  programsIn(path('python'), (source) => buildPythonWith(`../../${protocol}/python/requirements.txt`, source))(client);

async function startOwnBroker(scratchDir: string, entry: string | undefined): Promise<OwnBroker> {
  const folder = await mkdtemp(join(scratchDir, 'logins-'));
  const setup = writeSecureSetup(folder);
  const args = ['--in-memory', '--kafka-initial-rebalance-delay', '0', '--log-level', 'warn', ...setup.flags];
  const { endpoints, output, stop } = await spawnHeadrace({ entry, args });
  try {
    const { password, token } = await addUser(setup, endpoints.http, 'ann', '^ann-');
    writeIdentity(folder, 'ann', setup.authority.client('ann'));
    const files = { ...endpoints, password, token, 'other-ca.crt': new TestAuthority('Other').cert };
    for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
    return { endpoint: folder, log: output, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

export const loginsSuite: Suite = {
  protocol: 'logins',
  startOwnBroker,
  clients: [
    { name: 'java-tls', prepare: java('kafka', 'KafkaLogins') },
    { name: 'confluent-kafka-tls', prepare: python('kafka', 'confluent-kafka') },
    { name: 'rabbitmq-java-tls', prepare: java('amqp', 'RabbitLogins') },
    { name: 'pika-tls', prepare: python('amqp', 'pika') },
    { name: 'pulsar-java-tls', prepare: java('native', 'PulsarLogins') },
    { name: 'pulsar-go-tls', prepare: programsIn(path('../native/go/logins'), buildGo)('pulsar-go') },
    { name: 'pulsar-python-tls', prepare: python('native', 'pulsar-client') },
  ],
};
