import { unusedPort } from '../../crash/victim.ts';
import { LOOPBACK } from '../../peers/loopback.ts';
import { type HeadraceOptions, type HeadraceProcess, spawnHeadrace } from '../../support/headrace-process.ts';

type Ports = Record<'kafka' | 'amqp' | 'native', number>;

/** A series of broker processes on the same ports, so that the addresses that clients were given stay good. */
export class BrokerSlot {
  readonly name: string;
  readonly ports: Ports;
  /** Rejects if a process ends that was not told to. It never resolves. */
  readonly crashed: Promise<never>;
  readonly #options: HeadraceOptions;
  #reportCrash: (error: Error) => void = () => {};
  #process: HeadraceProcess | undefined;
  #starting: Promise<unknown> | undefined;

  private constructor(name: string, ports: Ports, options: HeadraceOptions) {
    this.name = name;
    this.ports = ports;
    const portFlags = Object.entries(ports).flatMap(([protocol, port]) => [`--${protocol}-port`, `${port}`]);
    this.#options = { ...options, args: [...portFlags, ...(options.args ?? [])] };
    this.crashed = new Promise((_, reject) => {
      this.#reportCrash = reject;
    });
    this.crashed.catch(() => {});
  }

  /** One for each entry, none of them started. */
  static async create(options: Record<string, HeadraceOptions>): Promise<BrokerSlot[]> {
    const taken = new Set<number>();
    const nextPort = async (): Promise<number> => {
      const port = await unusedPort();
      return taken.size < taken.add(port).size ? port : nextPort();
    };
    const slots: BrokerSlot[] = [];
    for (const [name, own] of Object.entries(options)) {
      slots.push(
        new BrokerSlot(name, { kafka: await nextPort(), amqp: await nextPort(), native: await nextPort() }, own),
      );
    }
    return slots;
  }

  get kafka(): string {
    return `${LOOPBACK}:${this.ports.kafka}`;
  }

  get amqp(): string {
    return `amqp://${LOOPBACK}:${this.ports.amqp}`;
  }

  get isRunning(): boolean {
    return this.#process !== undefined;
  }

  get process(): HeadraceProcess {
    if (!this.#process) throw new Error(`${this.name} is not running`);
    return this.#process;
  }

  async start(): Promise<void> {
    const starting = spawnHeadrace(this.#options);
    this.#starting = starting.catch(() => {});
    const process = await starting;
    this.#process = process;
    void process.exited.then(({ code, signal }) => {
      if (this.#process !== process) return;
      this.#reportCrash(
        new Error(`${this.name} ended by itself with ${signal ?? `code ${code}`}\n${process.output()}`),
      );
    });
  }

  /** SIGTERM, which must end it cleanly. */
  async stop(): Promise<void> {
    const { process } = this;
    this.#process = undefined;
    const { code, signal } = await process.stop();
    if (code !== 0) throw new Error(`${this.name} met SIGTERM with ${signal ?? `code ${code}`}\n${process.output()}`);
  }

  async kill(): Promise<void> {
    await this.#starting;
    const process = this.#process;
    this.#process = undefined;
    await process?.kill();
  }
}

/** What clients are given: every broker's address, whether it is up or not. */
export function addressesOf(brokers: readonly BrokerSlot[]): { kafka: string[]; amqp: string[]; native: string } {
  return {
    kafka: brokers.map(({ kafka }) => kafka),
    amqp: brokers.map(({ amqp }) => amqp),
    native: `pulsar://${brokers.map(({ ports }) => `${LOOPBACK}:${ports.native}`).join()}`,
  };
}
