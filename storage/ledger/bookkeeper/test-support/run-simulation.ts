// Runs more seeds than the tests do: node --import tsx run-simulation.ts FIRST_SEED [LAST_SEED]
import { simulate } from './simulation.ts';

const [first = 1, last = first] = process.argv.slice(2).map(Number);
let failures = 0;
for (let seed = first; seed <= last; seed++) {
  await simulate(seed).catch((error: Error) => {
    failures++;
    console.error(first === last ? error : error.message);
  });
}
console.log(`${last - first + 1} seeds, ${failures} failed`);
process.exitCode = failures > 0 ? 1 : 0;
