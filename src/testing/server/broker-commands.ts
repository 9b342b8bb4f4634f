import { variablesOf } from '../../endpoint-variables.ts';
import { type Command, command, Duration } from './command.ts';
import type { Control } from './control.ts';
import { MAX_ADVANCE_MS } from './limits.ts';

const Advance = Duration.refine((ms) => ms <= MAX_ADVANCE_MS, 'must be at most 366d');

function inTurn(control: Control, what: string, work: () => Promise<void>): Promise<undefined> {
  control.checkSingleNode(what);
  return control.rig.turns.run(async () => {
    control.checkNotStopped();
    await work();
    return undefined;
  });
}

async function reset(control: Control): Promise<void> {
  const { rig, faults } = control;
  faults.clearAll();
  if (rig.isCrashed) await rig.restart();
  // What a fault was holding is done first, or it would land in the next test.
  await faults.holding(await control.handlers(), async () => {
    await control.settle();
    for (const handler of (await control.handlers()).values()) await handler.reset();
    const { topics } = control.view;
    await Promise.all(topics.all().map((topic) => topics.delete(topic)));
    rig.clock.rewind();
  });
}

async function advance(control: Control, deltaMs: number): Promise<void> {
  control.checkLive();
  const { rig, faults } = control;
  let wasQuiet = true;
  // A long advance may have thousands of steps, and must not wait in vain at each.
  const settle = async (): Promise<void> => {
    wasQuiet = await control.settle(wasQuiet ? undefined : 0);
  };
  await faults.holding(await control.handlers(), () => rig.clock.advance(deltaMs, settle));
}

const timeOf = ({ rig: { clock } }: Control): object => ({ nowMs: clock.nowMs(), offsetMs: clock.offsetMs });

export const brokerCommands: Record<string, Command> = {
  info: command({}, async ({ rig, view }) => ({
    version: view.version,
    endpoints: rig.endpoints,
    env: variablesOf(rig.endpoints),
  })),
  reset: command({}, (control) => inTurn(control, 'be reset', () => reset(control))),
  crash: command({}, (control) => inTurn(control, 'stage a crash', () => control.rig.crash())),
  restart: command({}, (control) => inTurn(control, 'stage a crash', () => control.rig.restart())),
  'clock/now': command({}, async (control) => timeOf(control)),
  'clock/advance': command({ by: Advance }, async (control, { by }) => {
    await inTurn(control, 'advance its clock', () => advance(control, by));
    return timeOf(control);
  }),
};
