// The program of the reading thread, which runs until it is terminated.
import { parentPort } from 'node:worker_threads';
import { type ReadJob, runReadJob } from './read-job.ts';

/** The first message, with no number, says that the thread is ready. */
export interface ReadReport {
  readonly jobNumber?: number;
  readonly succeeded?: boolean;
}

const report = (message: ReadReport): void => parentPort?.postMessage(message);

parentPort?.on('message', async ({ jobNumber, job }: { jobNumber: number; job: ReadJob }) => {
  report({ jobNumber, succeeded: await runReadJob(job) });
});
report({});
