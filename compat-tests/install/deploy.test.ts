// Nothing here runs the files in deploy/, so this checks what in them can fall behind the code.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { parse, parseAllDocuments } from 'yaml';
import { resolveServeSettings, SERVE_SETTINGS } from '../../src/cli/serve/settings.ts';
import { checkClusterSettings } from '../../src/config/cluster-settings.ts';
import { unknownVariables } from '../../src/config/environment.ts';
import { flagOf } from '../../src/config/settings.ts';
import { VERSION } from '../../src/version.ts';
import { BOOKKEEPER_VERSION } from '../peers/bookkeeper-jars.ts';

const SHAPES = ['single-node', 'cluster'];
const PROTOCOLS = ['kafka', 'amqp', 'native', 'http'];
const NAME_OF_FLAG = new Map(Object.keys(SERVE_SETTINGS).map((name) => [flagOf(name), name]));

const read = (path: string): string => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const servicesOf = (shape: string) =>
  Object.values(parse(read(`deploy/${shape}/compose.yaml`), { merge: true }).services);
const kustomizationOf = (shape: string) => parse(read(`deploy/${shape}/kustomization.yaml`));
const containersOf = (shape: string) =>
  kustomizationOf(shape)
    .resources.flatMap((file) => parseAllDocuments(read(`deploy/${shape}/${file}`)))
    .flatMap((document) => document.toJS().spec.template?.spec.containers ?? []);
const isOf = (repository: string) => (each) => each.image.split(':')[0] === repository;

/** Fails as `headrace serve` would on an unknown flag, a bad value or a bad combination, and on an unknown variable. */
async function settingsOf([command, ...args]: string[], environment = {}) {
  if (command !== 'serve') throw new Error(`Expected serve but got ${command}`);
  const flags = args.map((arg) => {
    const [flag, value = true] = arg.replaceAll(/\$(\(.*?\)|\{.*\})/g, 'variable').split('=');
    if (!NAME_OF_FLAG.has(flag)) throw new Error(`headrace serve has no ${flag}`);
    return [NAME_OF_FLAG.get(flag), value];
  });
  const [unknown] = unknownVariables(SERVE_SETTINGS, environment);
  if (unknown) throw new Error(unknown);
  const settings = await resolveServeSettings(Object.fromEntries(flags), undefined, environment);
  checkClusterSettings(settings, settings.host);
  return settings;
}

const clientPortsOf = (settings): number[] => PROTOCOLS.map((protocol) => settings[`${protocol}Port`]);

t.test("the image's own command is valid, and exposes the ports that it listens on", async (t) => {
  const dockerfile = read('deploy/Dockerfile');
  const settings = await settingsOf(JSON.parse(/^CMD (.*)$/m.exec(dockerfile)[1]));
  t.equal(/^EXPOSE (.*)$/m.exec(dockerfile)[1], clientPortsOf(settings).join(' '));
});

t.test('the build context holds every folder that is compiled', async (t) => {
  const admitted = read('deploy/Dockerfile.dockerignore').split('\n');
  for (const folder of JSON.parse(read('tsconfig.json')).include) t.ok(admitted.includes(`!${folder}`), folder);
});

for (const shape of SHAPES) {
  t.test(
    `${shape} under Compose: valid flags, and every port is published on loopback under its own number`,
    async (t) => {
      const brokers = servicesOf(shape).filter(isOf('headrace'));
      t.equal(brokers.length, shape === 'cluster' ? 3 : 1);
      for (const { image, command, ports, environment, secrets } of brokers) {
        const settings = await settingsOf(command, environment);
        t.equal(settings.zookeeper !== undefined, shape === 'cluster');
        t.hasStrict(settings, { requireLogin: true, adminPasswordFile: `/run/secrets/${secrets[0]}` });
        t.equal(image, `headrace:${VERSION}`);
        t.strictSame(
          ports,
          clientPortsOf(settings).map((port) => `127.0.0.1:${port}:${port}`),
        );
        t.equal(environment?.HEALTHCHECK_PORT ?? Number(SERVE_SETTINGS.httpPort.default), settings.httpPort);
      }
    },
  );

  t.test(`${shape} on Kubernetes: valid flags, and the named ports are those that it listens on`, async (t) => {
    const { args, env, ports, volumeMounts } = containersOf(shape).find(isOf('headrace'));
    const settings = await settingsOf(args, Object.fromEntries(env.map(({ name, value }) => [name, value])));
    t.equal(settings.zookeeper !== undefined, shape === 'cluster');
    const { mountPath } = volumeMounts.find(({ name }) => name === 'admin');
    t.hasStrict(settings, { requireLogin: true, adminPasswordFile: `${mountPath}/password` });
    const names = shape === 'cluster' ? [...PROTOCOLS, 'peer'] : PROTOCOLS;
    t.strictSame(
      ports,
      names.map((name) => ({ name, containerPort: settings[`${name}Port`] })),
    );
    t.match(kustomizationOf(shape).images, [{ name: 'headrace', newTag: VERSION }]);
  });
}

t.test('the bookies are of the version that the tests run against', async (t) => {
  const images = [...servicesOf('cluster'), ...containersOf('cluster')].filter(isOf('apache/bookkeeper'));
  t.strictSame(new Set(images.map(({ image }) => image)), new Set([`apache/bookkeeper:${BOOKKEEPER_VERSION}`]));
});
