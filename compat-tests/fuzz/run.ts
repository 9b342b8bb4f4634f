// npm run test:fuzz -- [--inputs 1000000] [--seed S] [--only TARGET]... [--at INPUT]

import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import { runScript } from '../support/programs.ts';
import { type ChildReport, supervise } from './supervise.ts';
import { targetNames, targetUrl } from './target.ts';

function wholeNumber(flag: string, text: string, least: number): number {
  if (!/^\d{1,9}$/.test(text) || Number(text) < least) throw new Error(`${flag} takes a whole number from ${least}`);
  return Number(text);
}

function figures({ samples, inputs, accepted, peakBytes }: ChildReport, elapsedMs: number): string {
  if (inputs === 0) return 'did not finish';
  const share = `${((100 * accepted) / inputs).toFixed(1)}% accepted`;
  const cost = `${(elapsedMs / 1000).toFixed(0)} s, peak ${(peakBytes / 2 ** 20).toFixed(0)} MB`;
  return `${inputs} inputs from ${samples} samples, ${share}, ${cost}`;
}

await runScript(async () => {
  const { values } = parseArgs({
    options: {
      inputs: { type: 'string', default: '1000000' },
      seed: { type: 'string', default: String(randomInt(2 ** 31)) },
      only: { type: 'string', multiple: true },
      at: { type: 'string' },
    },
  });
  const { seed, only: names = targetNames() } = values;
  const inputs = wholeNumber('--inputs', values.inputs, 1);
  const at = values.at === undefined ? undefined : wholeNumber('--at', values.at, 0);
  const unknown = names.find((name) => !targetNames().includes(name));
  if (unknown) throw new Error(`there is no target ${unknown}, only ${targetNames().join(', ')}`);

  console.log(`seed ${seed}`);
  let failures = 0;
  for (const name of names) {
    const startMs = performance.now();
    const report = await supervise({ url: targetUrl(name), seed, inputs, at });
    const verdict = report.findings.length === 0 ? 'ok  ' : 'FAIL';
    console.log(`${verdict} ${name}: ${figures(report, performance.now() - startMs)}`);
    const command = `npm run test:fuzz -- --only ${name} --seed ${seed}`;
    for (const finding of report.findings) {
      console.log(`\n${finding.description}\nReplay the run: ${command} --inputs ${inputs}`);
      if (finding.at !== undefined) console.log(`Replay this input alone: ${command} --at ${finding.at}\n`);
    }
    failures += report.findings.length;
  }
  return failures === 0 ? 0 : 1;
});
