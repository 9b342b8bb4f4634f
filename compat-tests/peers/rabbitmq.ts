import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { ServerProcess } from '../support/server-process.ts';
import { installFromConda } from './conda.ts';
import { answers, freePorts, LOOPBACK } from './loopback.ts';

export const RABBITMQ_VERSION = '4.2.5';
const PROTOCOL_HEADER = Buffer.from('AMQP\x00\x00\x09\x01', 'latin1');
/** Length 1, then `n`: list the registered nodes. */
const EPMD_NAMES_REQUEST = Buffer.from('00016e', 'hex');
const HTTP_REQUEST = Buffer.from('GET /api/whoami HTTP/1.0\r\n\r\n');
const PLUGINS = ['rabbitmq_management', 'rabbitmq_consistent_hash_exchange'];

export interface RabbitMqOptions {
  /** Virtual hosts besides `/`. The user `guest` may do everything in each. */
  virtualHosts?: string[];
  /** Enables the management and consistent-hash plugins. The first costs throughput, so benchmarks leave this off. */
  withPlugins?: boolean;
  /** Entries for rabbitmq.conf, which override the defaults here. */
  config?: Record<string, string | number | boolean>;
}

export interface RabbitMqPeer {
  /** `amqp://host:port` */
  url: string;
  /** `http://host:port`, which answers only `withPlugins`. */
  managementUrl: string;
  /** The process of the Erlang virtual machine. */
  pid: number;
  dataDir: string;
  spawnedAtMs: number;
  /** Ends the server and its port mapper, and removes its data. */
  stop(): Promise<void>;
}

type Ports = Record<'amqp' | 'http' | 'distribution' | 'epmd', number>;

/** Fetches RabbitMQ and Erlang from conda-forge unless they are cached, and returns their directory. */
export function installRabbitMq(): Promise<string> {
  return installFromConda(`rabbitmq-${RABBITMQ_VERSION}`, `rabbitmq-server=${RABBITMQ_VERSION}`);
}

/** Starts one node on free loopback ports and an empty data directory. */
export async function startRabbitMq(options: RabbitMqOptions = {}): Promise<RabbitMqPeer> {
  const prefix = await installRabbitMq();
  const home = await mkdtemp(join(tmpdir(), 'headrace-peer-rabbitmq-'));
  const processes: ServerProcess[] = [];
  const stop = async (): Promise<void> => {
    // The data is about to be removed, so a clean shutdown would only cost time.
    await Promise.all(processes.map((each) => each.kill()));
    await rm(home, { recursive: true, force: true });
  };
  try {
    const dataDir = join(home, 'data');
    const ports = await freePorts('amqp', 'http', 'distribution', 'epmd');
    await writeConfig(home, ports, options);
    const spawnOptions = { env: environment({ prefix, home, dataDir }, ports), cwd: home };

    // Left to itself Erlang starts a shared port mapper, which listens on every interface and outlives the node.
    const epmd = new ServerProcess('epmd', join(prefix, 'bin', 'epmd'), [], spawnOptions);
    processes.push(epmd);
    await epmd.ready(() => answers(ports.epmd, EPMD_NAMES_REQUEST));

    const server = new ServerProcess('RabbitMQ', join(prefix, 'lib/rabbitmq/sbin/rabbitmq-server'), [], spawnOptions);
    processes.push(server);
    await server.ready(() => answers(ports.amqp, PROTOCOL_HEADER));
    if (options.withPlugins) await server.ready(() => answers(ports.http, HTTP_REQUEST));
    return {
      url: `amqp://${LOOPBACK}:${ports.amqp}`,
      managementUrl: `http://${LOOPBACK}:${ports.http}`,
      pid: server.pid,
      dataDir,
      spawnedAtMs: server.spawnedAtMs,
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function writeConfig(home: string, ports: Ports, options: RabbitMqOptions): Promise<void> {
  const { virtualHosts = [], withPlugins, config } = options;
  const definitionsFile = join(home, 'definitions.json');
  const names = [...new Set(['/', ...virtualHosts])];
  const definitions = {
    vhosts: names.map((name) => ({ name })),
    users: [{ name: 'guest', password: 'guest', tags: ['administrator'] }],
    permissions: names.map((vhost) => ({ user: 'guest', vhost, configure: '.*', write: '.*', read: '.*' })),
  };
  const settings = Object.entries({
    'listeners.tcp.default': `${LOOPBACK}:${ports.amqp}`,
    'distribution.listener.interface': LOOPBACK,
    'definitions.import_backend': 'local_filesystem',
    'definitions.local.path': definitionsFile,
    'log.console.level': 'warning',
    ...(withPlugins && {
      'management.tcp.ip': LOOPBACK,
      'management.tcp.port': ports.http,
      collect_statistics_interval: 500,
    }),
    ...config,
  });
  if (withPlugins) await writeFile(join(home, 'enabled_plugins'), `[${PLUGINS.join()}].\n`);
  await writeFile(definitionsFile, JSON.stringify(definitions));
  await writeFile(join(home, 'rabbitmq.conf'), settings.map(([key, value]) => `${key} = ${value}\n`).join(''));
}

/** Built from nothing, so that no setting meant for another RabbitMQ on the machine reaches this one. */
function environment(paths: Record<'prefix' | 'home' | 'dataDir', string>, ports: Ports): NodeJS.ProcessEnv {
  const { prefix, home, dataDir } = paths;
  return {
    PATH: [join(prefix, 'bin'), process.env.PATH].join(delimiter),
    HOME: home,
    LANG: 'C.UTF-8',
    ERL_EPMD_ADDRESS: LOOPBACK,
    ERL_EPMD_PORT: String(ports.epmd),
    // These reach the short-lived helper nodes that RabbitMQ runs as well.
    ERL_AFLAGS: '-noinput -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}',
    // With this the start script replaces itself with the virtual machine, so the child's pid is the server's.
    RABBITMQ_ALLOW_INPUT: 'true',
    RABBITMQ_NODENAME: 'rabbit@localhost',
    RABBITMQ_DIST_PORT: String(ports.distribution),
    RABBITMQ_CONF_ENV_FILE: join(home, 'rabbitmq-env.conf'),
    RABBITMQ_CONFIG_FILE: join(home, 'rabbitmq.conf'),
    RABBITMQ_ADVANCED_CONFIG_FILE: join(home, 'advanced.config'),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(home, 'enabled_plugins'),
    RABBITMQ_MNESIA_BASE: dataDir,
    RABBITMQ_LOG_BASE: join(home, 'log'),
    RABBITMQ_LOGS: '-',
  };
}
