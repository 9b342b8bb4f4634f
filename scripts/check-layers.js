// Runs dependency-cruiser, which passes when it cannot parse TypeScript at all, and so also checks what it saw.
import { cruise } from 'dependency-cruiser';
import config from '../.dependency-cruiser.js';

const LAYERS = ['src', 'protocols', 'broker', 'storage'];

const { output } = await cruise(LAYERS, { ...config.options, validate: true, ruleSet: config });
const problems = output.summary.violations.map(({ rule, from, to }) => `${rule.name}: ${from} -> ${to}`);
// The console is named too, since it alone is in .tsx files.
for (const layer of [...LAYERS, 'src/console/web/pages']) {
  const seen = output.modules.some(({ source, dependencies }) => source.startsWith(`${layer}/`) && dependencies.length);
  if (!seen) problems.push(`no import was found under ${layer}/, so nothing there was checked`);
}

for (const problem of problems) console.error(problem);
console.log(`Layers: ${output.summary.totalCruised} modules, ${problems.length} problems`);
process.exitCode = problems.length > 0 ? 1 : 0;
