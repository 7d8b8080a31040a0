import { setTimeout as sleep } from 'node:timers/promises';
import type { Args, Context, Outcome, Plan, StateFunction, StateModule } from '@brine/sdk';
import { defineState, ExecutionError, failed, param, pending, reversible, settled } from '@brine/sdk';
import { Dict } from '@brine/value';
import { serviceBeacon } from '../beacons/of-states.ts';
import { failWith } from '../shared/action-plan.ts';
import type { Action, Service } from './manager.ts';
import {
  act,
  actionParams,
  managerFor,
  masksToLift,
  notAvailable,
  prepare,
  reaches,
  readService,
  serviceName,
  setEnabled,
} from './operations.ts';
import { isMasked, setMasked } from './systemd.ts';

const params = {
  name: serviceName,
  enable: param.flag('Whether it starts at boot. Default: leave that as it is.').optional(),
  sig: param.text('Without systemd: a regular expression that finds its process, in place of `status`.').optional(),
  init_delay: param.number('Seconds to wait after starting or stopping it, before checking.').optional(),
  ...actionParams,
  reload: param.flag('When a watched state changes, reload instead of restarting.').default(false),
  force: param.flag('With `reload`, use `force-reload`.').default(false),
  full_restart: param.ignored('Neither systemd nor SysV scripts have it, so the service is restarted.'),
  timeout: param.ignored('Windows only.'),
  enabled: param.flag('A slip for `enable`, which fails the state.').optional(),
};

type Wanted = Args<typeof params>;

const GOALS = {
  running: { action: 'start', is: 'running', plan: 'is set to start', done: 'started', failure: 'failed to start' },
  stopped: { action: 'stop', is: 'dead', plan: 'is set to be killed', done: 'stopped', failure: 'failed to die' },
} as const;

type Goal = keyof typeof GOALS;

const changed = (name: string, value: boolean): Dict => new Dict([[name, value]]);
const bootWord = (enable: boolean | undefined): string => (enable ? 'enabled' : 'disabled');
const bootIsWrong = ({ boot }: Service, enable: boolean | undefined): boolean =>
  enable !== undefined && boot === bootWord(!enable);
const notYet = (name: string, done: string): string =>
  `Service ${name} not present; if created in this state run, it would have been ${done}`;

/** Acts, and checks that the service has come to `goal`. */
async function drive(context: Context, args: Wanted, action: Action, goal: Goal): Promise<boolean> {
  await act(context, args.name, action, args);
  if (args.init_delay) await sleep(args.init_delay * 1000, undefined, { signal: context.signal });
  return args.no_block || reaches(context, args.name, goal, args.sig);
}

/** Tells whether that changed anything. */
async function setBoot(context: Context, name: string, enable: boolean): Promise<boolean> {
  const failure = `Failed when setting service ${name} to ${enable ? '' : 'not '}start at boot`;
  await setEnabled(context, name, enable).catch(failWith(failure));
  const after = await readService(context, name);
  if (!after || !bootIsWrong(after, enable)) return true;
  if (after.indirect && enable) return false;
  throw new ExecutionError(`${failure}: it is still ${bootWord(!enable)}, though the init system reported no error`);
}

const bootComment = (name: string, enable: boolean, set: boolean, is = 'in the desired state'): string =>
  `Service ${name} ${set ? 'has been' : 'is already'} ${bootWord(enable)}, and is ${is}`;

async function bringTo(goal: Goal, args: Wanted, context: Context): Promise<Outcome> {
  const { name, enable, init_delay } = args;
  const { action, is, failure } = GOALS[goal];
  const unmasking = masksToLift(name, args).length > 0;
  const service = await prepare(context, name, args);
  const acts = service.activity !== goal;
  if (acts && !(await drive(context, args, action, goal)))
    return { result: false, comment: `Service ${name} ${failure}` };
  const bootSet = bootIsWrong(service, enable) && (await setBoot(context, name, enable === true));
  if (acts) {
    const done = goal === 'running' ? `Started service ${name}` : `Service ${name} was killed`;
    const comment = enable === undefined || service.boot === 'fixed' ? done : bootComment(name, enable, bootSet, is);
    const delayed = init_delay && goal === 'running' ? `\nDelayed return for ${init_delay} seconds` : '';
    return { changes: changed(name, bootSet || goal === 'running'), comment: comment + delayed };
  }
  const already = `The service ${name} is already ${is}`;
  if (!bootSet && !unmasking) return { comment: already };
  const comment = bootSet ? bootComment(name, enable === true, true) : `${already}\nService ${name} was unmasked`;
  return { changes: changed(name, true), comment, reactionStillDue: true };
}

function offline(name: string): Plan {
  const warnings = [`systemd is not running, so ${name} was neither started nor stopped.`];
  return { ...settled('Running in OFFLINE mode. Nothing to do'), warnings };
}

async function planBoot(context: Context, name: string, enable: boolean, options = {}): Promise<Plan> {
  const service = await readService(context, name);
  if (!service && !enable) return settled(notAvailable(name));
  const already = bootComment(name, enable, false);
  if (service?.boot === 'fixed') {
    return settled(`${enable ? `${already}. It` : `Service ${name}`} is static: other units decide whether it starts`);
  }
  if (service && !bootIsWrong(service, enable)) return settled(already);
  return pending(service ? `Service ${name} set to be ${bootWord(enable)}` : notYet(name, 'enabled'), {}, async () => {
    const set = bootIsWrong(await prepare(context, name, options), enable) && (await setBoot(context, name, enable));
    return set ? { changes: changed(name, true), comment: bootComment(name, enable, true) } : { comment: already };
  });
}

async function planActivity(goal: Goal, args: Wanted, context: Context): Promise<Plan> {
  const { name, enable } = args;
  if (args.enabled !== undefined) {
    return failed(`Service ${name} uses non-existent option "enabled".  Perhaps "enable" option was intended?`);
  }
  const service = await readService(context, name, args.sig);
  const apply = (): Promise<Outcome> => bringTo(goal, args, context);
  if (!service) {
    return pending(notYet(name, GOALS[goal].done), {}, async () =>
      goal === 'running' ? apply() : { comment: notAvailable(name) },
    );
  }
  if (managerFor(name).offline) {
    return bootIsWrong(service, enable) ? planBoot(context, name, enable === true, args) : offline(name);
  }
  if (service.activity !== goal) return pending(`Service ${name} ${GOALS[goal].plan}`, {}, apply);
  if (bootIsWrong(service, enable)) return pending(`Service ${name} set to be ${bootWord(enable)}`, {}, apply);
  if (masksToLift(name, args).length > 0) return pending(`Service ${name} would be unmasked`, {}, apply);
  if (service.stale) return pending(`systemd would read the changed unit of ${name} again`, {}, apply);
  return settled(`The service ${name} is already ${GOALS[goal].is}`);
}

async function planReaction(goal: Goal, args: Wanted, context: Context): Promise<Plan> {
  const { name } = args;
  const service = await readService(context, name, args.sig);
  if (service && managerFor(name).offline) return offline(name);
  if (goal === 'stopped' && (service?.activity ?? goal) === goal) return settled('Service is already stopped');
  const renewal = args.reload ? (args.force ? 'force-reload' : 'reload') : 'restart';
  const action = goal === 'running' && service?.activity === 'running' ? renewal : GOALS[goal].action;
  const done = action === 'stop' ? 'stopped' : `${action.replace('force-', 'forcefully ')}ed`;
  const plan = pending(`Service is set to be ${done}`, {}, async () => {
    await prepare(context, name, args);
    const result = await drive(context, args, action, goal);
    return {
      result,
      changes: changed(name, result),
      comment: result ? `Service ${done}` : `Failed to ${action} the service`,
    };
  });
  return action === 'start' || action === 'stop' ? plan : reversible(plan, { kind: 'reaction', service: name, action });
}

const undoable = async (
  { name, sig }: { name: string; sig?: string | undefined },
  plan: Promise<Plan>,
): Promise<Plan> => reversible(await plan, { kind: 'service', name, sig });

const activity = (goal: Goal, doc: string): StateFunction =>
  defineState({
    doc,
    params,
    plan: (args, context) => undoable(args, planActivity(goal, args, context)),
    onWatch: (args, context) => undoable(args, planReaction(goal, args, context)),
    beacon: serviceBeacon,
  });

const boot = (enable: boolean, doc: string): StateFunction =>
  defineState({
    doc,
    params: { name: serviceName, ...actionParams },
    plan: (args, context) => undoable(args, planBoot(context, args.name, enable, args)),
  });

const mask = (masked: boolean, doc: string): StateFunction =>
  defineState({
    doc,
    params: { name: serviceName, runtime: param.flag('The mask that lasts only until the next boot.').default(false) },
    plan({ name, runtime }, context) {
      const kind = runtime ? 'runtime ' : '';
      const word = `${kind}${masked ? 'masked' : 'unmasked'}`;
      if (isMasked({ name, runtime }) === masked)
        return settled(`Service ${name} ${masked ? 'is' : 'was'} already ${word}`);
      const changes = { [`${kind}masked`]: { old: !masked, new: masked } };
      return pending(`Service ${name} would be ${word}`, changes, async () => {
        await setMasked(context, { name, runtime }, masked);
        return { changes, comment: `Service ${name} was ${word}` };
      });
    },
  });

export const serviceStates: StateModule = {
  doc: 'Services, through systemd or, where that is not running, SysV scripts.',
  functions: {
    running: activity('running', 'Makes sure that a service is running. A watched change restarts or reloads it.'),
    dead: activity('stopped', 'Makes sure that a service is not running. One that does not exist counts as dead.'),
    enabled: boot(true, 'Makes sure that a service starts at boot, without starting it now.'),
    disabled: boot(false, 'Makes sure that a service does not start at boot, without stopping it now.'),
    masked: mask(true, 'Makes sure that a systemd unit is masked, so that nothing can start it.'),
    unmasked: mask(false, 'Makes sure that a systemd unit is not masked.'),
  },
};
