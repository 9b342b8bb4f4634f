import type { GrowthScenario } from './scenario.ts';

export const SCENARIOS: GrowthScenario[] = [];
