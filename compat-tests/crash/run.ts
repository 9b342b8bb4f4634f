// npm run test:crash -- [--rounds 50] [--seed N] [--entry dist/src/cli/main.js]

import { runScript } from '../support/programs.ts';
import { runCampaign } from './campaign.ts';
import { campaignCommand } from './rounds.ts';

await runScript(() => campaignCommand('crash', 50, runCampaign));
