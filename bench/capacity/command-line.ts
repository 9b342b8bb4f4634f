// What the capacity and growth benchmarks share of their command lines.
import { Command } from 'commander';
import { collect, pattern, positiveNumber } from '../options.ts';

export const ExitCode = { failed: 1, usage: 2, interrupted: 130 } as const;

export interface ScenarioOptions {
  only?: RegExp;
  scale: number;
  nodeFlag: string[];
}

export function scenarioCommand(name: string, scenarios: { name: string }[]): Command {
  const names = scenarios.map((scenario) => scenario.name).join(', ');
  return new Command(name)
    .option('--only <pattern>', `run the scenarios whose names match this regular expression: ${names}`, pattern)
    .option('--scale <factor>', 'multiply the size of each scenario, as in 0.1', positiveNumber, 1)
    .option('--node-flag <flag>', "a flag for Headrace's Node, as in --node-flag=--cpu-prof; repeatable", collect, []);
}

export function sizeOf({ fullSize }: { fullSize: number }, scale: number): number {
  return Math.max(1, Math.round(fullSize * scale));
}
