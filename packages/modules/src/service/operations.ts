import { setTimeout as sleep } from 'node:timers/promises';
import { which } from '@brine/runtime';
import { ArgumentError, type Context, ExecutionError, param } from '@brine/sdk';
import { str, type Value } from '@brine/value';
import { systemdIsRunning } from '../shared/os/boot.ts';
import type { Action, Service, ServiceManager } from './manager.ts';
import { isMasked, type Mask, offlineSystemd, setMasked, systemd } from './systemd.ts';
import { hasScript, sysv } from './sysv.ts';

const POLL_MS = 50;

/** The name becomes a file name and an argument. systemctl would apply a glob to every unit that it matches. */
function readName(value: Value): string {
  if (/^[^-./\s*?[][^/\p{Cc}*?[]*$/u.test(str(value))) return str(value);
  throw new ArgumentError(`must be the name of one service, not '${str(value)}'`);
}

export const serviceName = param.custom('text', 'The service, or a systemd unit such as `backup.timer`.', readName);

export const actionParams = {
  no_block: param.flag('systemd: do not wait for the outcome.').default(false),
  unmask: param.flag('systemd: unmask the unit first.').default(false),
  unmask_runtime: param.flag('systemd: first lift a mask that lasts until the next boot.').default(false),
};

export interface ActionOptions {
  no_block?: boolean;
  unmask?: boolean;
  unmask_runtime?: boolean;
  /** The folder of another system, whose unit files are meant. */
  root?: string | undefined;
}

/** Where systemd is installed but not running, as in a container, a service that has a script is run by that. */
export function managerFor(name?: string, root?: string): ServiceManager {
  if (root || (process.env.SYSTEMD_OFFLINE === '1' && which('systemctl'))) return offlineSystemd(root);
  if (systemdIsRunning()) return systemd;
  return name === undefined || hasScript(name) || !which('systemctl') ? sysv : offlineSystemd();
}

export const readService = (context: Context, name: string, signature?: string): Promise<Service | undefined> =>
  managerFor(name).read(context, name, signature);

export const notAvailable = (name: string): string => `The named service ${name} is not available`;

/** The masks that the options ask to lift and that are there. */
export const masksToLift = (name: string, { unmask, unmask_runtime, root }: ActionOptions): Mask[] =>
  [false, true]
    .map((runtime) => ({ name, runtime, root }))
    .filter((mask) => (mask.runtime ? unmask_runtime : unmask) && isMasked(mask));

/** Readies a service for a change. A unit file that is new or was edited is read again first. */
export async function prepare(
  context: Context,
  name: string,
  options: ActionOptions & { sig?: string | undefined },
): Promise<Service> {
  for (const mask of masksToLift(name, options)) await setMasked(context, mask, false);
  const manager = managerFor(name, options.root);
  let service = await manager.read(context, name, options.sig);
  if (!service || service.stale) {
    await manager.rereadDefinitions(context);
    context.facts.clear();
    service = await manager.read(context, name, options.sig);
  }
  if (!service) throw new ExecutionError(notAvailable(name));
  return service;
}

export async function act(context: Context, name: string, action: Action, options: ActionOptions): Promise<void> {
  await managerFor(name)
    .act(context, name, action, !options.no_block)
    .finally(() => context.facts.clear());
}

export async function setEnabled(context: Context, name: string, enabled: boolean, root?: string): Promise<void> {
  await managerFor(name, root)
    .setEnabled(context, name, enabled)
    .finally(() => context.facts.clear());
}

/** Whether the service has come to `activity`, allowing it the time that its manager may need. */
export async function reaches(
  context: Context,
  name: string,
  activity: Service['activity'],
  signature?: string,
): Promise<boolean> {
  const deadline = performance.now() + managerFor(name).settleMs;
  while (((await readService(context, name, signature))?.activity ?? 'stopped') !== activity) {
    if (performance.now() >= deadline) return false;
    await sleep(POLL_MS, undefined, { signal: context.signal });
  }
  return true;
}
