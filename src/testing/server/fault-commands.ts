import { z } from 'zod';
import type { Fault, TestControls } from '../../../protocols/interceptor.ts';
import { monotonicClock } from '../../../storage/clock.ts';
import { pause } from '../../../storage/deadline.ts';
import { counted, quoted } from '../../printable.ts';
import { type Command, command, Duration, invalid, Name, suggestion } from './command.ts';
import type { Control } from './control.ts';
import { type FaultPlan, SUBJECTS, typeKey } from './faults.ts';
import { Timeout, waitFor } from './waiting.ts';

/** What a handler is told to do for each effect. */
const KINDS = {
  error: 'error',
  delay: 'delay',
  disconnect: 'disconnect',
  'drop-reply': 'drop-reply',
  nack: 'nack',
  block: 'block',
  rebalance: 'delay',
  crash: 'disconnect',
} as const satisfies Record<string, Fault['kind']>;

const SPEC = {
  effect: z.enum(Object.keys(KINDS) as (keyof typeof KINDS)[]),
  request: Name.optional(),
  topic: Name.optional(),
  queue: Name.optional(),
  exchange: z.string().optional(),
  group: Name.optional(),
  times: z.union([z.int().min(1), z.literal('always')], 'must be a whole number from 1, or "always"').default(1),
  code: z.union([Name, z.int()], "must be the name or the number of a protocol's error").optional(),
  for: Duration.optional(),
};
type Spec = z.output<z.ZodObject<typeof SPEC>>;

function checkFields({ effect, code, for: forMs }: Spec): void {
  if (effect === 'error' && code === undefined) throw invalid('the effect error needs a code');
  if (effect !== 'error' && code !== undefined) throw invalid('only the effect error takes a code');
  if (effect !== 'delay' && effect !== 'block' && forMs !== undefined) {
    throw invalid('only the effects delay and block take "for"');
  }
}

function refusalOf(spec: Spec, handler: TestControls, type: string): string | undefined {
  const named = handler.subjectsOf?.(type) ?? SUBJECTS;
  const unnamed = SUBJECTS.find((subject) => spec[subject] !== undefined && !named.includes(subject));
  if (unnamed) return `${type} names no ${unnamed}`;
  if (spec.effect === 'rebalance' && !(handler.rebalance && named.includes('group'))) {
    return `${type} names no group that could rebalance`;
  }
  return handler.refusalOf(type, { kind: KINDS[spec.effect], code: spec.code });
}

/** Refuses a fault that has none. */
function typesFor(spec: Spec, handlers: ReadonlyMap<string, TestControls>): Set<string> {
  const { request } = spec;
  const all = [...handlers].flatMap(([protocol, handler]) =>
    handler.requestTypes.map((type) => ({ protocol, handler, type })),
  );
  const wanted = all.filter(({ type }) => request === undefined || type === request);
  if (request !== undefined && wanted.length === 0) {
    const known = all.map(({ type }) => type);
    throw invalid(`there is no request type ${quoted(request)}${suggestion(request, known)}`);
  }
  const refusals = wanted.map(({ handler, type }) => refusalOf(spec, handler, type));
  const types = wanted.filter((_, index) => refusals[index] === undefined);
  if (types.length > 0) return new Set(types.map(({ protocol, type }) => typeKey(protocol, type)));
  const why =
    request === undefined ? 'no type of request fits all of it; name one as "request" to learn why' : refusals[0];
  throw invalid(`this fault could never fire: ${why}`);
}

function crashAndRestart({ rig }: Control): void {
  void rig.crash();
  rig.turns
    .run(async () => (rig.isCrashed && !rig.isStopped ? rig.restart() : undefined))
    .catch((err: unknown) => rig.logger.error({ err }, 'could not restart after the crash that a test staged'));
}

function playerOf(control: Control, { effect, code = '', topic, for: forMs }: Spec): FaultPlan['play'] {
  const until = (cleared: Promise<void>): Promise<void> =>
    forMs === undefined ? cleared : Promise.race([cleared, pause(monotonicClock, forMs)]);
  const rebalance = async (protocol: string, group = ''): Promise<void> => {
    // The first request of a group finds nobody to rebalance.
    await (await control.handlers())
      .get(protocol)
      ?.rebalance?.(group)
      .catch(() => undefined);
  };
  return (request, cleared) => {
    switch (effect) {
      case 'error':
        return { kind: 'error', code, topic };
      case 'delay':
        return { kind: 'delay', until: until(cleared) };
      case 'block':
        return { kind: 'block', reason: 'blocked by a test', until: until(cleared) };
      case 'rebalance':
        return { kind: 'delay', until: rebalance(request.protocol, request.group) };
      case 'crash':
        crashAndRestart(control);
        return { kind: 'disconnect' };
      default:
        return { kind: effect };
    }
  };
}

const Id = z.int().min(1);

export const faultCommands: Record<string, Command> = {
  'fault/add': command(SPEC, async (control, spec) => {
    checkFields(spec);
    if (spec.effect === 'crash') control.checkSingleNode('stage a crash');
    if (spec.effect === 'rebalance') control.checkSingleNode('make a group rebalance');
    await control.rig.turns.drained();
    const types = typesFor(spec, await control.handlers());
    const times = spec.times === 'always' ? Number.POSITIVE_INFINITY : spec.times;
    const carriesOut = spec.effect === 'drop-reply';
    return { id: control.faults.add({ types, subjects: spec, times, carriesOut, play: playerOf(control, spec) }).id };
  }),

  'fault/fired': command({ id: Id }, async ({ faults }, { id }) => ({ fired: faults.get(id).fired })),

  'fault/wait-until-fired': command(
    { id: Id, times: z.int().min(1).default(1), timeout: Timeout },
    async (control, { id, times, timeout }) => {
      const { plan } = control.faults.get(id);
      if (times > plan.times) throw invalid(`fault ${id} was set to fire only ${counted(plan.times, 'time')}`);
      return waitFor(control, `fault ${id} to fire ${counted(times, 'time')}`, timeout, async () => {
        const { fired, nearMisses } = control.faults.get(id);
        if (fired < times) return [`it has fired ${counted(fired, 'time')}`, ...nearMisses];
        if (plan.carriesOut) await control.settle();
        return [];
      });
    },
  ),

  'fault/clear': command({ id: Id }, async ({ faults }, { id }) => void faults.clear(id)),

  'fault/request-types': command({}, async (control) =>
    Object.fromEntries([...(await control.handlers())].map(([protocol, { requestTypes }]) => [protocol, requestTypes])),
  ),
};
