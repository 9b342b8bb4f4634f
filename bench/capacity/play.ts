import { once } from 'node:events';
import { type Finding, format, type Note } from './scenario.ts';
import type { Subject } from './subject.ts';

export interface Played<F extends Finding = Finding> {
  findings: F[];
  /** Why the scenario did not reach its end. */
  failure?: string;
}

/** Runs a scenario, shows its findings on stderr as they come, and stops the subject whatever happens. */
export async function play<F extends Finding>(
  label: string,
  subject: Subject,
  run: (note: Note<F>) => Promise<void>,
  interrupted: AbortSignal,
): Promise<Played<F>> {
  const findings: F[] = [];
  const note = (finding: F): void => {
    findings.push(finding);
    console.error(`${label}: ${finding.title}: ${format(finding.value)}`);
  };
  try {
    // What is left of an interrupted scenario fails once the broker is stopped.
    interrupted.throwIfAborted();
    await Promise.race([run(note), once(interrupted, 'abort')]);
    return { findings };
  } catch (error) {
    console.error(error, `\n${subject.output()}`);
    return { findings, failure: error instanceof Error ? error.message : String(error) };
  } finally {
    await subject.stop();
  }
}
