import { ArgumentError, type Beacon, bindArguments, type Context, param, type Watcher } from '@brine/sdk';
import { Dict, didYouMean, isDict, type Value } from '@brine/value';

const BUILT_IN: Record<string, () => Promise<Beacon>> = {
  cert_info: async () => (await import('./certificates.ts')).certInfo,
  diskusage: async () => (await import('./usage.ts')).diskusage,
  inotify: async () => (await import('./inotify.ts')).inotify,
  journald: async () => (await import('./logs.ts')).journald,
  load: async () => (await import('./usage.ts')).load,
  log: async () => (await import('./logs.ts')).log,
  memusage: async () => (await import('./usage.ts')).memusage,
  network_settings: async () => (await import('./machine.ts')).networkSettings,
  pkg: async () => (await import('./machine.ts')).pkg,
  ps: async () => (await import('./machine.ts')).ps,
  service: async () => (await import('./service.ts')).service,
  status: async () => (await import('./machine.ts')).status,
};

export const BUILT_IN_BEACONS = Object.keys(BUILT_IN);

/** The built-in ones watch this machine, which a proxy minion does not stand for. */
export const beaconNames = (context: Context): string[] => [
  ...new Set([...(context.agent.askDevice ? [] : BUILT_IN_BEACONS), ...context.extensions.names('beacons')]),
];

/** The one place where a beacon is looked up by name. */
async function findBeacon(name: string, context: Context): Promise<Beacon> {
  if (context.extensions.names('beacons').includes(name)) return (await import('./own.ts')).ownBeacon(name, context);
  const names = beaconNames(context);
  const beacon = names.includes(name) ? await BUILT_IN[name]?.() : undefined;
  if (beacon) return beacon;
  const isSalts = await context.extensions.library('beacons', name, context);
  if (isSalts) return (await import('./own.ts')).pythonBeacon(name, 'library');
  const advice = (await context.extensions.advice('beacons', name)) || didYouMean(name, names);
  throw new ArgumentError(`Beacon "${name}" is not available.${advice}`);
}

const COMMON = {
  beacon_module: param.text('The beacon, if the name is another.').optional(),
  enabled: param.flag('Whether it runs.').default(true),
  interval: param.number('The seconds between two looks.').default(0),
  disable_during_state_run: param.flag('Ignore what happens while states run.').default(false),
  run_once: param.flag('Stop after the first look.').default(false),
  settings: param.keywords("The beacon's own."),
};

export interface OpenBeacon {
  watcher: Watcher;
  enabled: boolean;
  intervalSeconds: number;
  pausesForStates: boolean;
  runsOnce: boolean;
}

/** Salt's list of one-key mappings, as one mapping. */
export function settingsOf(declared: Value): Dict {
  const items = [declared ?? []].flat();
  if (!items.every(isDict)) throw new ArgumentError('Its configuration must be a list of mappings');
  return new Dict(items.flatMap((item) => [...item]));
}

/** Throws an ArgumentError if there is no such beacon, or its configuration is wrong. */
export async function openBeacon(name: string, declared: Value, context: Context): Promise<OpenBeacon> {
  const { args } = bindArguments(`the beacon '${name}'`, COMMON, [], settingsOf(declared));
  if (args.interval < 0) throw new ArgumentError('Its interval is negative');
  const beacon = await findBeacon(args.beacon_module ?? name, context);
  return {
    watcher: await beacon.open(args.settings, context),
    enabled: args.enabled,
    intervalSeconds: args.interval || 1,
    pausesForStates: args.disable_during_state_run,
    runsOnce: args.run_once,
  };
}
