// npm run test:exactly-once -- [--rounds 30] [--seed N] [--entry dist/src/cli/main.js]
import { campaignCommand } from '../crash/rounds.ts';
import { runScript } from '../support/programs.ts';
import { runCampaign } from './campaign.ts';

await runScript(() => campaignCommand('exactly-once', 30, runCampaign));
