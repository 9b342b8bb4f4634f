import type { X509Certificate } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Clock, Timer } from '../../../storage/clock.ts';
import type { Logger } from '../../../storage/logger.ts';
import { SerialQueue } from '../../../storage/serial-queue.ts';
import { StartupError } from '../../startup-error.ts';
import {
  type CredentialFiles,
  type CredentialPaths,
  type Credentials,
  credentialsFrom,
  readCredentialFiles,
} from './credentials.ts';

/** The files are read, not watched: no event reports every kind of replacement, such as a swap of links above them. */
export const CHECK_INTERVAL_MS = 1000;
/** Renewal is overdue once this little of a certificate's life is left. */
const OVERDUE_SHARE = 0.1;

export interface WatcherOptions {
  readonly livenessClock: Clock;
  /** Says whether a certificate is valid. */
  readonly wallClock: Clock;
  readonly logger: Logger;
}

/** Keeps the credentials in step with their files. Files that cannot be used change nothing. */
export class CredentialWatcher {
  readonly #paths: CredentialPaths;
  readonly #options: WatcherOptions;
  readonly #turns = new SerialQueue();
  #current: Credentials;
  #filesInUse: CredentialFiles;
  #lastReading: CredentialFiles | Error;
  #lastProblem: string | undefined;
  #lastWarning: string | undefined;
  #timer: Timer | undefined;
  #isClosed = false;

  static async open(paths: CredentialPaths, options: WatcherOptions): Promise<CredentialWatcher> {
    return new CredentialWatcher(paths, await readCredentialFiles(paths), options);
  }

  private constructor(paths: CredentialPaths, files: CredentialFiles, options: WatcherOptions) {
    this.#paths = paths;
    this.#options = options;
    this.#current = credentialsFrom(files);
    this.#filesInUse = files;
    this.#lastReading = files;
    this.#warnOfValidity();
    this.#schedule();
  }

  get current(): Credentials {
    return this.#current;
  }

  /** Takes the files as they are now, or logs why not and fails with that. */
  reload(): Promise<void> {
    return this.#turns.run(async () => {
      this.#lastProblem = undefined;
      const problem = this.#adopt(await this.#read());
      if (problem) throw problem;
    });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#timer?.cancel();
    await this.#turns.run(async () => {});
  }

  #schedule(): void {
    if (this.#isClosed) return;
    const check = (): void => void this.#turns.run(() => this.#check()).finally(() => this.#schedule());
    this.#timer = this.#options.livenessClock.setTimer(CHECK_INTERVAL_MS, check);
  }

  /** Waits for two readings that agree, since a chain that is half written can look whole. */
  async #check(): Promise<void> {
    const reading = await this.#read();
    const isSteady = isDeepStrictEqual(reading, this.#lastReading);
    this.#lastReading = reading;
    if (isDeepStrictEqual(reading, this.#filesInUse)) this.#lastProblem = undefined;
    else if (isSteady) this.#adopt(reading);
    this.#warnOfValidity();
  }

  #read(): Promise<CredentialFiles | Error> {
    return readCredentialFiles(this.#paths).catch((error: Error) => new StartupError(error.message));
  }

  #adopt(reading: CredentialFiles | Error): Error | undefined {
    const { logger } = this.#options;
    try {
      if (reading instanceof Error) throw reading;
      const next = credentialsFrom(reading);
      const flaw = this.#flawOf(next.certificate);
      if (flaw && !this.#flawOf(this.#current.certificate)) throw new StartupError(`${reading.cert.label} ${flaw}`);
      this.#current = next;
      this.#filesInUse = reading;
      this.#lastProblem = undefined;
      logger.info(describe(next.certificate), 'reloaded the TLS files');
      return undefined;
    } catch (error) {
      const reason = (error as Error).message;
      if (reason !== this.#lastProblem) logger.error({ reason }, 'could not reload the TLS files; the old ones serve');
      this.#lastProblem = reason;
      return error as Error;
    }
  }

  #flawOf({ validFrom, validTo }: X509Certificate): string | undefined {
    const nowMs = this.#options.wallClock.nowMs();
    if (nowMs > Date.parse(validTo)) return `expired on ${validTo}`;
    return nowMs < Date.parse(validFrom) ? `is not valid before ${validFrom}` : undefined;
  }

  #warnOfValidity(): void {
    const { certificate } = this.#current;
    const [startMs, endMs] = [Date.parse(certificate.validFrom), Date.parse(certificate.validTo)];
    const isOverdue = endMs - this.#options.wallClock.nowMs() < OVERDUE_SHARE * (endMs - startMs);
    const warning = this.#flawOf(certificate) ?? (isOverdue ? `expires on ${certificate.validTo}` : undefined);
    if (warning && warning !== this.#lastWarning) {
      this.#options.logger.warn(describe(certificate), `the TLS certificate ${warning}`);
    }
    this.#lastWarning = warning;
  }
}

function describe({ subject, serialNumber, validTo }: X509Certificate): Record<string, unknown> {
  return { subject, serialNumber, validTo };
}
